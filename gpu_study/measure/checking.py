"""Holds a trial's output against its expected answer."""

from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..axes import choose
from ..definition import Trial

CHUNK = 1 << 20


class Wrong(Exception):
    """The timed work did not give the expected answer."""


def verify(trial: Trial) -> None:
    result = getattr(trial.result, "peek", trial.result)()
    if result is None:
        raise TypeError("Trial's result function returned nothing. It must return the output.")
    if callable(trial.check):
        outcome = trial.check(result, trial.expected)
        if outcome is None:
            raise TypeError("Trial's check returned None. It must return True, False or text.")
        if isinstance(outcome, str) or not outcome:
            raise Wrong(outcome or "the study's check failed")
        return
    got, expected = np.asarray(result), np.asarray(trial.expected)
    if got.shape != expected.shape or not got.size:
        raise Wrong(f"the output has shape {got.shape}, and the answer {expected.shape}")
    if isinstance(trial.check, str):
        choose("check", trial.check, ["any_order"])
        got, expected = in_order(got), in_order(expected)
    tolerance = float(trial.check) if isinstance(trial.check, Real) else 0.0
    compare(got.ravel(), expected.ravel(), tolerance)


def in_order(array: NDArray[Any]) -> NDArray[Any]:
    """Sort along the first axis, keeping each row whole."""
    rows = array.reshape(len(array), -1)
    return np.sort(array) if array.ndim == 1 else rows[np.lexsort(rows.T)]


def compare(got: NDArray[Any], expected: NDArray[Any], tolerance: float = 0) -> None:
    # Near zero a relative bound means nothing, so the typical magnitude is its floor.
    floor = tolerance and tolerance * float(
        np.median(np.abs(expected[:: 1 + expected.size // 999]))
    )

    def misses(start: int) -> tuple[int, int]:
        ours, theirs = got[start : start + CHUNK], expected[start : start + CHUNK]
        good = np.isclose(ours, theirs, tolerance, floor) if tolerance else ours == theirs
        return (0, 0) if good.all() else (int((~good).sum()), start + int(good.argmin()))

    starts = range(0, got.size, CHUNK)
    with ThreadPoolExecutor() as threads:  # a gigabyte is checked in every round
        found = [miss for miss in (threads.map if starts[1:] else map)(misses, starts) if miss[0]]
    if found:
        count, first = sum(count for count, _ in found), found[0][1]
        raise Wrong(
            f"{count:,} of {got.size:,} elements differ; "
            f"element {first:,} is {got[first]}, not {expected[first]}"
        )
