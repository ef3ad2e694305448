"""Two runs, case by case."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..axes import Real
from ..definition import Row
from ..options import THRESHOLD
from .collection import RunLike
from .differences import SAME_HOST_SPEED, other_work, share_yardsticks
from .folder import FAILURES
from .frames import Run, load
from .outcomes import (
    TRIMMED,
    UNFINISHED,
    UNNAMED,
    Key,
    Outcome,
    Timing,
    case_frame,
    outcomes,
    units_of,
)

FALSE_ALARM = 0.05  # for the comparison as a whole
# The least and the most drift between steady runs. More is a real change that varies by case.
CPU_DRIFT, GPU_DRIFT = (0.05, 0.08), (0.005, 0.02)
TOO_WIDE_FOR_SAME = 1.5

FAILING = ("broke", UNFINISHED, "slower")  # the verdicts that fail a gate
FIGURES = "base_seconds new_seconds ratio ratio_low ratio_high verdict detail clock".split()
ABSENT = Outcome("absent")
# Words in `detail` that the readings look for.
BY_THE_HOST = "slower by the host's clock"
FAILED_IN_BOTH = "failed in both runs"
LOADED = "other load disturbed this case"
SLOWER_HOST = "the host itself was slower"


class Pair(NamedTuple):
    """One case in the two runs, by one clock."""

    base: Timing
    new: Timing

    @property
    def change(self) -> float:
        return self.new.cost - self.base.cost

    @property
    def with_scatter(self) -> "Pair":
        """A single round may have been slowed but not sped up. If it is still the quicker, the
        other run's scatter can stand in for its own."""
        quicker, slower = sorted(self, key=lambda timing: timing.cost)
        if quicker.rounds == 1:
            quicker = quicker._replace(scatter=slower.scatter)
        return Pair(quicker, slower)


def compare(base: RunLike, new: RunLike, threshold: object = THRESHOLD) -> pd.DataFrame:
    """One row per case, with `ratio` (new time / base time), its interval and a `verdict`.

    A case is `slower` or `faster` only if its whole interval is beyond the threshold (0.03 or
    "3%"). Intervals allow for the number of cases and for drift between the runs. `clock` says
    whose time was judged: the device's where both runs have it, and else the host's.
    """
    base, new = load(base), load(new)
    bar = math.log1p(read_threshold(threshold))
    before = {key: old for key, old in outcomes(base).items() if UNNAMED not in dict(key[1])}
    after = with_names_from(before, outcomes(new), new)
    on_cpu = "cpu" in (base.device["type"], new.device["type"])
    if not share_yardsticks(base, new):
        before = {key: old._replace(yardsticks={}) for key, old in before.items()}
    judged = judgements(before, after, bar, CPU_DRIFT if on_cpu else GPU_DRIFT)
    alike = all(base.device[key] == new.device[key] for key in ("name", "platform"))
    rows = []
    for key in before | after:
        old, now = before.get(key, ABSENT), after.get(key, ABSENT)
        row = judged.get(key) or not_comparable(old, now, alike)
        if not now.whole and row["verdict"] != "slower":
            row |= {"verdict": UNFINISHED, "detail": f"the new run stopped: {now.detail}"}
        rows.append(row)
    cases = case_frame(before | after, units_of(base) | units_of(new), FIGURES)
    figures = pd.DataFrame(rows, columns=FIGURES).astype(dict.fromkeys(FIGURES[:5], float))
    return cases.assign(**figures)


def with_names_from(
    before: dict[Key, Outcome], after: dict[Key, Outcome], new: Run
) -> dict[Key, Outcome]:
    """Where a run stored only how many cases it planned, the base run names those that it lacks."""
    named = new.header["settings"]["axes"]

    def was_asked_for(key: Key) -> bool:
        values = named.get(key[0], {})
        return all(value in values.get(axis, [value]) for axis, value in key[1])

    lacking = {
        study: iter(
            [key for key in before if key[0] == study and key not in after and was_asked_for(key)]
        )
        for study in new.axes
    }
    return {
        next(lacking[key[0]], key) if UNNAMED in dict(key[1]) else key: now
        for key, now in after.items()
    }


def judgements(
    before: dict[Key, Outcome], after: dict[Key, Outcome], bar: float, drift: tuple[float, float]
) -> dict[Key, Row]:
    """The rows of the cases that have figures in both runs."""
    shared = [key for key in before if before[key].clocks and after.get(key, ABSENT).clocks]
    groups: dict[tuple[str, str], dict[Key, Pair]] = {}
    for key in shared:
        for clock in before[key].clocks.keys() & after[key].clocks.keys():
            pair = Pair(before[key].clocks[clock], after[key].clocks[clock])
            groups.setdefault((key[0], clock), {})[key] = pair
    by_clock: dict[str, dict[Key, Row]] = {"host": {}, "device": {}}
    for (_, clock), pairs in groups.items():
        drifted = drift_of([*pairs.values()], drift)
        for key, pair in pairs.items():
            width = margin(pair, drifted, len(shared))
            row = judge(pair, width, bar, before[key], after[key])
            by_clock[clock][key] = row | {"clock": clock}
    rows = by_clock["host"] | by_clock["device"]
    for key, row in rows.items():
        by_host = by_clock["host"][key]
        notes = [row["detail"], *other_work(before[key].amounts, after[key].amounts)]
        if by_host["verdict"] == "slower" != row["verdict"]:
            notes.append(f"{by_host['ratio']:.2f}× {BY_THE_HOST}")
        row["detail"] = "; ".join(filter(None, notes))
    return rows


def spread(values: Sequence[float]) -> float:
    """Rousseeuw's Qn: a standard deviation that a second cluster of values barely raises."""
    if len(values) < 8:
        return 0.0
    some = np.array(values[:: 1 + len(values) // 300])
    gaps = np.abs(some[:, None] - some)[np.triu_indices(len(some), 1)]
    return 2.22 * float(np.quantile(gaps, 0.25))


def drift_of(pairs: list[Pair], bounds: tuple[float, float]) -> float:
    """One study's drift between the runs. Runs may differ as much as their own rounds do."""
    scatters = [timing.scatter for pair in pairs for timing in pair if timing.rounds > 1]
    within = math.sqrt(math.pi / 2) * float(np.median(scatters or [0]))
    wander = spread([pair.change for pair in pairs])
    return min(max(wander, bounds[0]), max(bounds[1], 1.5 * within))


def margin(pair: Pair, drift: float, cases: int) -> float:
    """Half the width of a log ratio's interval: Welch's, with Bonferroni's allowance."""
    sides = pair.with_scatter
    variance = sum(timing.variance + timing.wander**2 for timing in sides) + drift**2
    if math.isnan(variance):
        return math.inf
    doubt = sum(timing.variance**2 / max(timing.rounds - 1, 1) for timing in sides)
    freedom = min(variance**2 / max(doubt, 1e-30), 1e6)
    return float(stdtrit(freedom, 1 - FALSE_ALARM / 2 / cases)) * math.sqrt(variance)


def disturbance_of(old: Outcome, now: Outcome) -> str:
    for name, side in (("new", now), ("base", old)):
        if side.disturbance:
            return f"disturbed in the {name} run by {side.disturbance}"
    return ""


def excuse(pair: Pair, excess: float, old: Outcome, now: Outcome) -> str:
    """What else may have slowed the slower side, which is `excess` beyond noise and threshold."""
    is_new = pair.change > 0
    if (pair.new if is_new else pair.base).loaded:
        return LOADED
    slow, quick = (now.yardsticks, old.yardsticks) if is_new else (old.yardsticks, now.yardsticks)
    host = max((slow[name] / quick[name] for name in slow.keys() & quick.keys()), default=1)
    if excess > 0 and math.log(host) > max(excess, SAME_HOST_SPEED):
        return f"{SLOWER_HOST} in the {'new' if is_new else 'base'} run, by {host:.2f}×"
    return ""


def judge(pair: Pair, width: float, bar: float, old: Outcome, now: Outcome) -> Row:
    row = {"base_seconds": pair.base.seconds, "new_seconds": pair.new.seconds}
    if disturbance := disturbance_of(old, now):
        return row | {"verdict": "unclear", "detail": disturbance}
    change = pair.change
    excess = abs(change) - width - bar
    noise = excuse(pair, excess, old, now)
    if excess > 0:
        verdict = "unclear" if noise else "slower" if change > 0 else "faster"
    else:
        narrow = width < max(bar, math.log(TOO_WIDE_FOR_SAME))
        verdict = "same" if abs(change) <= bar and narrow else "unclear"
    return row | {
        "ratio": math.exp(change),
        "ratio_low": math.exp(change - width),
        "ratio_high": math.exp(change + width) if width < 600 else math.inf,
        "verdict": verdict,
        "detail": noise if math.isfinite(width) else "one round gives no interval",
    }


def not_comparable(old: Outcome, now: Outcome, alike: bool) -> Row:
    row: Row = {
        f"{name}_seconds": side.clocks["host"].seconds
        for name, side in (("base", old), ("new", now))
        if side.clocks
    }
    if alike and (old.status, now.status) == ("ok", "skipped"):
        return row | {"verdict": "broke", "detail": f"now skipped: {now.detail}"}
    if now.status in FAILURES and old.status not in FAILURES:
        return row | {"verdict": "broke", "detail": f"{now.status}: {now.detail}"}
    if now.status in FAILURES:
        return {"verdict": "unmeasured", "detail": f"{FAILED_IN_BOTH}: {now.detail}"}
    words = {"absent": "not asked for", TRIMMED: "left out by the profile"}
    then, today = (words.get(side.status, side.status) for side in (old, now))
    detail = f"{then} in the base run, {today} in the new"
    return row | {"verdict": "missing" if row else "unmeasured", "detail": detail}


def why_not_judged(table: pd.DataFrame) -> str:
    """Why a comparison in which nothing failed is still no all-clear. Empty if it is one."""
    shared = table[table.clock.notna()]
    if shared.empty:
        return "The two runs have no measured case in common."
    is_excused = shared.detail.str.startswith((LOADED, SLOWER_HOST))
    is_open = ~np.isfinite(shared.ratio_high) | is_excused
    if (is_open & (shared.verdict == "unclear")).all():
        return f"No case could be judged: {shared.detail.iloc[0]}."
    return ""


def read_threshold(typed: object) -> float:
    number, percent, _ = str(typed).partition("%")
    if percent:
        return Real(0, 1000).one("threshold in percent", number) / 100
    return Real(0, 1).one("threshold (a fraction such as 0.05, or 5%)", number)
