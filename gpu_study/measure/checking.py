"""Holds each of a trial's outputs against its expected answer."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ..trial import ANY_ORDER, Trial
from .outputs import each_output, parts_of, read, within

CHUNK = 1 << 20
FLOOR_SAMPLE = 999


class Wrong(Exception):
    """The timed work did not give the expected answer."""


class Finding(NamedTuple):
    """How one output fared."""

    fault: str = ""  # empty if it is right
    all_wrong: bool = False  # known to have no right element at all


def verify(trial: Trial) -> None:
    require_right(findings(read(trial.result), trial.expected, trial.check))


def require_right(found: dict[str, Finding]) -> None:
    faults = [
        f"output {name}: " * bool(name) + one.fault for name, one in found.items() if one.fault
    ]
    if faults:
        raise Wrong("; ".join(faults))


def findings(got: Any, expected: Any, check: Any, quick: bool = False) -> dict[str, Finding]:
    """By output's name. `quick` stops at an output's first fault."""
    return {
        name: by_function(one, answer, rule)
        if callable(rule)
        else by_elements(one, answer, rule, quick)
        for name, one, answer, rule in paired(got, expected, check, "")
    }


def paired(got: Any, expected: Any, check: Any, name: str) -> Iterator[tuple[str, Any, Any, Any]]:
    """Each output with its own answer and its own check."""
    outputs = None if callable(check) else parts_of(got)
    if outputs is None:
        yield name, got, expected, check
        return
    answers = expected if isinstance(expected, dict) else dict(enumerate(expected))
    if not outputs or outputs.keys() != answers.keys():
        raise ValueError(f"Trial's result has outputs {[*outputs]}, and expected {[*answers]}")
    for key, rule in rules_for(list(outputs), check).items():
        yield from paired(outputs[key], answers[key], rule, within(name, key))


def rules_for(keys: list[Any], check: Any) -> dict[Any, Any]:
    """One check serves all; of a dict or list of checks, those left out are exact."""
    if not isinstance(check, dict | list | tuple):
        return dict.fromkeys(keys, check)
    rules = check if isinstance(check, dict) else dict(enumerate(check))
    if unknown := [key for key in rules if key not in keys]:
        raise ValueError(f"Trial's check names {unknown}, and the outputs are {keys}")
    return {key: rules.get(key) for key in keys}


def by_function(got: Any, expected: Any, check: Any) -> Finding:
    outcome = check(got, expected)
    if not isinstance(outcome, bool | np.bool_ | str):
        raise TypeError(
            f"Trial's check returned {outcome!r:.60}. It must return True, False or what is wrong."
        )
    if outcome and not isinstance(outcome, str):
        return Finding()
    all_nan = all(is_all_nan(np.asarray(one)) for _, one in each_output(got))
    return Finding(str(outcome or "the study's check failed"), all_nan)


def is_all_nan(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fc" and bool(np.isnan(array).all())


def by_elements(got: Any, expected: Any, check: Any, quick: bool) -> Finding:
    got, expected = without_padding(got), without_padding(expected)
    if got.dtype.names and not expected.dtype.names:
        expected = expected.astype(got.dtype) if expected.shape == got.shape else expected
    if got.shape != expected.shape or not got.size:
        return Finding(f"the output has shape {got.shape}, and the answer {expected.shape}", True)
    if got.dtype.names != expected.dtype.names:
        raise ValueError(
            f"the output has fields {got.dtype.names}, the answer {expected.dtype.names}"
        )
    if check == ANY_ORDER:
        return differing(in_order(got).ravel(), in_order(expected).ravel(), 0, quick)
    if got.dtype.names:
        return by_fields(got, expected, check, quick)
    if isinstance(check, dict | list | tuple):
        raise ValueError("Trial's check is for several outputs, and the result is a single one")
    return differing(got.ravel(), expected.ravel(), float(check or 0), quick)


def by_fields(got: NDArray[Any], expected: NDArray[Any], check: Any, quick: bool) -> Finding:
    """Each field of a struct for itself. One tolerance for the whole leaves its integers exact."""
    found = {}
    for field, rule in rules_for(list(got.dtype.names or ()), check).items():
        is_exact = got[field].dtype.kind in "iub" and not isinstance(check, dict)
        found[field] = findings(got[field], expected[field], None if is_exact else rule, quick)[""]
    fault = "; ".join(f"field {field}: {one.fault}" for field, one in found.items() if one.fault)
    return Finding(fault, all(one.all_wrong for one in found.values()))


def without_padding(output: Any) -> NDArray[Any]:
    """pyopencl's vector types as plain arrays, with a last axis of the lanes that they use."""
    array = np.asarray(output)
    fields = array.dtype.names or ()
    if fields and all(re.fullmatch(r"s[0-9a-f]+|padding\d", field) for field in fields):
        return structured_to_unstructured(array[[name for name in fields if name[0] == "s"]])
    return array


def columns_of(array: NDArray[Any]) -> list[NDArray[Any]]:
    array = without_padding(array)
    if array.dtype.names:
        return [column for field in array.dtype.names for column in columns_of(array[field])]
    return list(array.reshape(len(array), -1).T)


def in_order(array: NDArray[Any]) -> NDArray[Any]:
    """Sort along the first axis, keeping each row whole."""
    columns = columns_of(np.atleast_1d(array))
    if len(columns) == 1:
        return np.sort(columns[0])
    rows = np.rec.fromarrays(columns) if array.dtype.names else array.reshape(len(array), -1)
    return np.asarray(rows)[np.lexsort(columns)]


def typical_magnitude(expected: NDArray[Any]) -> float:
    sample = expected[:: 1 + expected.size // FLOOR_SAMPLE]
    finite = np.abs(sample[np.isfinite(sample)])
    # The lower of two middle values: half of the elements must not set the floor for the rest.
    return float(np.quantile(finite.astype(float), 0.5, method="lower")) if finite.size else 0.0


def differing(got: NDArray[Any], expected: NDArray[Any], tolerance: float, quick: bool) -> Finding:
    # Near zero a relative bound means nothing, so the typical magnitude is its floor.
    floor = tolerance and tolerance * typical_magnitude(expected)

    def misses(start: int) -> tuple[int, int]:
        ours, theirs = got[start : start + CHUNK], expected[start : start + CHUNK]
        good = np.isclose(ours, theirs, tolerance, floor) if tolerance else ours == theirs
        return good.size - np.count_nonzero(good), start + int(good.argmin())

    found, later = [misses(0)], range(CHUNK, got.size, CHUNK)
    if later and not (quick and found[0][0]):
        with ThreadPoolExecutor() as threads:
            found += threads.map(misses, later)
    count = sum(count for count, _ in found)
    if not count:
        return Finding()
    first = next(first for count, first in found if count)
    fault = f"{count:,} of {got.size:,} elements differ; element {first:,} is {got[first]}, not "
    return Finding(f"{fault}{expected[first]}", count == got.size)


def compare(got: NDArray[Any], expected: NDArray[Any], tolerance: float = 0) -> None:
    require_right(findings(got, expected, tolerance))
