"""Each card's runs in the order of time, and the steps in each case's time."""

import math
from functools import lru_cache

import numpy as np
import pandas as pd

from ..options import THRESHOLD
from .collection import Entry, Runs, by_card, card_names, distinct_names, in_order
from .comparison import CPU_DRIFT, GPU_DRIFT, read_threshold
from .differences import differences
from .folder import FAILURES
from .frames import Run
from .outcomes import UNFINISHED
from .stack import DISTURBED, Stack, stack
from .steps import MEDIAN_COST, STAY, Series

LEAST_RUNS = 2 * STAY
MOSTLY = 0.9  # of a case's runs must have the device's clock, for its history to go by it
ANY_MACHINE = "any machine"


def history(runs: Runs, threshold: object = THRESHOLD) -> pd.DataFrame:
    """One row per case and run, oldest first, from a folder of runs or a list of them.

    `relative_time` is the case's time over its first level on that card. `step` is the ratio of
    a new level to the one before, in the run where it began. There, `changed` says what else
    differed from the run before, and `stands` whether a slowdown lasts to the card's newest run.
    `bad_night` marks a run that was far slower on its own.
    """
    bar = math.log1p(read_threshold(threshold))
    entries = with_lasting_labels(in_order(runs))
    of_runs = pd.DataFrame(
        {
            "run": distinct_names(entries),
            "started": [entry.started for entry in entries],
            "label": [entry.card.label for entry in entries],
            "device": [entry.card.device for entry in entries],
            "card": card_names(entries),
            "driver": [entry.driver for entry in entries],
        }
    )
    stacked = stack(entries)
    rows = stacked.rows
    rows.loc[rows.loaded & (rows.status == "ok"), ["status", "detail"]] = DISTURBED, "other load"
    cards = pd.factorize(of_runs.card)[0][rows.run]
    tracing = Tracing(entries, stacked, bar)
    for places in rows.groupby([cards, rows.case]).indices.values():
        tracing.trace(places)
    return stacked.tidy(of_runs, **tracing.figures())


def with_lasting_labels(entries: list[Entry]) -> list[Entry]:
    """Labels that never come again, such as a container's host names, stand for no machine."""
    if len(by_card(entries)) < len(entries) or len({entry.started for entry in entries}) == 1:
        return entries
    return [entry._replace(card=entry.card._replace(label=ANY_MACHINE)) for entry in entries]


class Tracing:
    """Fills in the figures of a stack's rows, series by series."""

    def __init__(self, entries: list[Entry], stacked: Stack, bar: float) -> None:
        self.entries, self.bar = entries, bar
        self.runs = stacked.rows.run.to_numpy()
        self.usable = stacked.clocks["host"].cost.notna().to_numpy() & ~stacked.rows.loaded.values
        self.times = {
            clock: (
                times.seconds.values,
                times.cost.values,
                times.scatter.values,
                times.rounds.values,
            )
            for clock, times in stacked.clocks.items()
        }
        count = len(self.runs)
        self.clock, self.changed = np.full(count, None), np.full(count, None)
        self.seconds, self.relative_time, self.step = np.full((3, count), np.nan)
        self.stands, self.bad_night = np.zeros((2, count), bool)
        self.steps: dict[tuple[int, int], list[int]] = {}  # the rows that began between two runs

    def trace(self, places: np.ndarray) -> None:
        """Find the steps of one case on one card."""
        places = places[self.usable[places]]
        if not len(places):
            return
        on_device = places[~np.isnan(self.times["device"][0][places])]
        clock = "device" if len(on_device) >= MOSTLY * len(places) else "host"
        places = on_device if clock == "device" else places
        seconds, costs, scatters, rounds = (column[places] for column in self.times[clock])
        errors = (MEDIAN_COST * scatters / np.sqrt(rounds))[rounds > 1]
        drift = CPU_DRIFT[0] if self.entries[self.runs[places[0]]].is_cpu else GPU_DRIFT[0]
        series = Series(costs, max(drift, np.median(errors) if len(errors) else 0), self.bar)
        levels = series.levels
        self.clock[places], self.seconds[places] = clock, seconds
        self.relative_time[places] = np.exp(costs - np.median(levels[0]))
        self.bad_night[places] = series.stands_out()
        for cut, before, after in zip(series.cuts, levels, levels[1:], strict=False):
            ratio = math.exp(np.median(after) - np.median(before))
            self.step[places[cut]] = ratio
            self.stands[places[cut]] = ratio > 1 and series.still_slower_than(before)
            between = self.runs[places[cut - 1]], self.runs[places[cut]]
            self.steps.setdefault(between, []).append(places[cut])

    def figures(self) -> dict[str, np.ndarray]:
        opened = lru_cache(4)(lambda number: self.entries[number].load())
        for between, places in sorted(self.steps.items()):
            self.changed[places] = changes_text(*map(opened, between))
        names = "clock seconds relative_time step stands changed bad_night".split()
        return {name: getattr(self, name) for name in names}


def changes_text(base: Run, new: Run) -> str:
    found = differences(base, new).items()
    return "\n".join(f"{name} from {old} to {now}" for name, (old, now) in found)


def newest_rows(table: pd.DataFrame) -> pd.Series:
    """Which rows are of their card's newest run."""
    in_time = table[["card", "run", "started"]].sort_values("started", kind="stable")
    return table.run.isin(in_time.drop_duplicates("card", keep="last").run)


def broken(table: pd.DataFrame) -> pd.DataFrame:
    """The cases that failed or were skipped in a card's newest run, and have not always done so."""
    is_newest = newest_rows(table)
    stopped = table[is_newest & table.status.isin([*FAILURES, "skipped"])]
    case = ["card", *table.loc[:, "study":"status"].columns[:-1]]
    earlier = table.loc[~is_newest, [*case, "status"]]

    def was_ever(rows: pd.DataFrame) -> np.ndarray:
        known = rows[case].drop_duplicates().assign(known=True)
        return stopped[case].merge(known, how="left").known.notna().to_numpy()

    has_run = was_ever(earlier[earlier.status.isin(["ok", DISTURBED])])
    has_failed = was_ever(earlier[earlier.status.isin(FAILURES)])
    return stopped[has_run | (stopped.status.isin(FAILURES) & ~has_failed)]


def alarms(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that fail a gate: slowdowns that stand, and what the newest runs broke or lack."""
    is_lacking = newest_rows(table) & (table.status == UNFINISHED)
    return table[table.stands | is_lacking | table.index.isin(broken(table).index)]
