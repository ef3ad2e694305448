"""The outcomes of many runs as one long frame. Runs are read one at a time: there may be years."""

import math
from collections.abc import Iterable, Sequence
from sys import intern
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..axes import Unit
from .collection import Entry
from .outcomes import CLOCKS, UNFINISHED, Key, Outcome, Timing, case_frame, outcomes, units_of

NO_TIMING = Timing(math.nan, math.nan, math.nan, math.nan, 0)
DISTURBED = "disturbed"  # a status beside those of an outcome


class Stack(NamedTuple):
    """Row for row: `rows` has `run` and `case` as numbers, `status`, `detail` and `loaded`."""

    rows: pd.DataFrame
    clocks: dict[str, pd.DataFrame]  # the fields of a Timing, empty where nothing may be compared
    keys: list[Key]
    units: dict[str, dict[str, Unit]]

    def tidy(self, of_runs: pd.DataFrame, **figures: Any) -> pd.DataFrame:
        """Each row's run, then its study and axes, then its status and figures."""
        figures = {"status": self.rows.status, **figures, "detail": self.rows.detail}
        cases = case_frame(self.keys, self.units, [*of_runs, *figures])
        columns = {name: of_runs[name].array.take(self.rows.run) for name in of_runs}
        columns |= {name: cases[name].array.take(self.rows.case) for name in cases}
        frame = pd.DataFrame(columns | figures, copy=False)
        frame.attrs = cases.attrs
        return frame


def stack(entries: Sequence[Entry]) -> Stack:
    numbers: dict[Key, int] = {}
    units: dict[str, dict[str, Unit]] = {}
    columns: dict[str, list[Any]] = {name: [] for name in "run case status detail loaded".split()}
    times: dict[str, list[np.ndarray]] = {clock: [] for clock in CLOCKS}
    for number, entry in enumerate(entries):
        run = entry.load()
        for study, own in units_of(run).items():
            units[study] = units.get(study, {}) | own
        found = outcomes(run)
        columns["run"] += [number] * len(found)
        columns["case"] += [numbers.setdefault(key, len(numbers)) for key in found]
        columns["status"] += [intern(status_of(one)) for one in found.values()]
        columns["detail"] += [intern(one.disturbance or one.detail) for one in found.values()]
        columns["loaded"] += [one.loaded for one in found.values()]
        for clock in CLOCKS:
            times[clock].append(timings_by(clock, found.values()))
    clocks = {
        clock: pd.DataFrame(np.concatenate(parts), columns=Timing._fields, copy=False)
        for clock, parts in times.items()
    }
    rows = pd.DataFrame(columns).astype({"run": int, "case": int, "loaded": bool})
    return Stack(rows, clocks, list(numbers), units)


def status_of(one: Outcome) -> str:
    return UNFINISHED if not one.whole else DISTURBED if one.disturbance else one.status


def timings_by(clock: str, found: Iterable[Outcome]) -> np.ndarray:
    timings = [NO_TIMING if one.disturbance else one.clocks.get(clock, NO_TIMING) for one in found]
    return np.array(timings, float).reshape(-1, len(Timing._fields))
