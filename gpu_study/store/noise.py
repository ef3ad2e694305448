"""The signs that a case was disturbed."""

from collections.abc import Sequence
from statistics import median

from ..definition import Row
from .folder import MAIN
from .rounds import Rounds

BUSY_SHARE = 0.2  # of the machine's cores, taken by other processes
DRIFT = 0.2
TIMER_TICKS = 100


def noise(row: Row, rounds: Rounds) -> str:
    others = sum(record.get("other_load", 0) for record in rounds.records)
    wall = sum(record.get("wall", 0) for record in rounds.records)
    medians = [median(samples) for samples in rounds.of(MAIN)]
    half = len(medians) // 2
    early, late = medians[:half], medians[-half:]
    signs = {
        # The kernel counts load in 10 ms ticks, so a few ticks mean nothing.
        "load": others > BUSY_SHARE * wall + 0.03,
        "drift": half > 1 and stepped(early, late),
        "timer": any(record.get("ticks", TIMER_TICKS) < TIMER_TICKS for record in rounds.records)
        or row.get("device_seconds", 0) > 2 * row["seconds_high"],
    }
    seen_by_study = row.get("noise", "").split(", ")
    return ", ".join(sign for sign, seen in signs.items() if seen or sign in seen_by_study)


def stepped(early: Sequence[float], late: Sequence[float]) -> bool:
    return max(min(early) / max(late), min(late) / max(early)) > 1 + DRIFT
