"""Which pattern to use, and why the others fall short."""

import pandas as pd

from ...opencl.pattern_names import IN_TURN
from ...reading.cases import Data, Reading, best, cases_of, reading_of
from ...report.blocks import Code, Table
from ...report.text import counted, duration, joined, times
from ...store.intervals import CONCURRENT_SHARE, SERIAL_BELOW
from ..break_even.reading import pools_recipe
from ..every_pattern import reading as own
from ..shared.advice import (
    SIMPLEST_FIRST,
    gain_text,
    gaining,
    is_unsettled,
    pattern_recipe,
    simplest_of_best,
)
from ..shared.failures import never_failed
from . import USUAL_N

__all__ = [
    "recipe",
    "reference_rules",
    "single_kernel",
    "submission",
    "submission_table",
    "verdicts",
    "why_not",
    "witness",
]

LEVEL = 0.9  # of a pattern's best speedup
MOST_LISTED = 8


def is_of_own_study(data: Data) -> bool:
    """Whether the data is of a study that gs.every_pattern made, and not of ours."""
    names = own.own_studies(data)
    return bool(names) and ("submission" in names or cases_of(data, "submission").empty)


def smallest_group(cases: pd.DataFrame) -> pd.DataFrame:
    return cases[cases.group_size == cases.group_size.min()]


def at_largest_n(cases: pd.DataFrame) -> pd.DataFrame:
    cases = smallest_group(cases)
    return cases.loc[cases.groupby("pattern", sort=False).n.idxmax()]


def near_usual_n(cases: pd.DataFrame) -> pd.DataFrame:
    cases = smallest_group(cases)
    nearest = min(cases.n, key=lambda n: abs(n - USUAL_N))
    return cases[cases.n == nearest]


def candidates(cases: pd.DataFrame) -> pd.DataFrame:
    """The cases that a headline may quote: separate launches, with a witness that agrees."""
    sound = smallest_group(never_failed(cases, "pattern"))
    return sound[(sound.pattern != "fused") & (sound.n > 1) & sound.witness_agrees.astype(bool)]


def winner(cases: pd.DataFrame) -> pd.Series | None:
    """The case at which the pattern to use has nearly all of its gain."""
    clear = gaining(candidates(cases))
    if clear.empty:
        return None
    top = simplest_of_best(clear, "pattern", SIMPLEST_FIRST)
    level = clear[(clear.pattern == top.pattern) & (clear.speedup >= LEVEL * top.speedup)]
    return level.loc[level.n.idxmin()]


def has_no_room(cases: pd.DataFrame) -> pd.Series:
    """Where even one launch of N work-groups gained nothing."""
    return cases.speedup_limit < SERIAL_BELOW


def no_advice(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "This run has no sound case of separate kernels to advise from."
    if has_no_room(rows).all():
        return (
            "This device ran nothing at once, not even the work-groups of one launch, so the run "
            "cannot judge the patterns. A CPU needs more than one free core for that."
        )
    top = best(rows, "speedup")
    most = f"The best was {gain_text(top)}, by {top.pattern} at N = {top.n}."
    if is_unsettled(rows):
        return f"The timings do not settle which pattern runs kernels at once. {most}"
    return f"No pattern in this run clearly ran separate kernels at once. {most}"


def how_far(level: pd.Series, rows: pd.DataFrame) -> str:
    line = rows[rows.pattern == level.pattern]
    if level.n < line.n.max():
        return ", and more kernels gain little more"
    return ", and the gain is still growing" if len(gaining(line)) > 1 else ""


def cost_of_events(level: pd.Series, rows: pd.DataFrame) -> str:
    plain = rows[(rows.pattern == "multiple_queue_events") & (rows.n <= level.n)]
    is_comparable = level.pattern == "multiple_queue" and level.n in set(plain.n)
    if not is_comparable or plain.speedup.max() >= CONCURRENT_SHARE * level.speedup:
        return ""
    return f"pyopencl's own launch, with its events, stops at {times(plain.speedup.max())}."


@reading_of("submission", "Submission", every_case=True)
def best_pattern(cases: pd.DataFrame) -> str:
    rows, level = candidates(cases), winner(cases)
    if level is None:
        return no_advice(rows)
    text = (
        f"To run long kernels at once, use {level.pattern}: {level.n} kernels of "
        f"{duration(level.kernel_seconds)} each finish {times(level.speedup)} as fast as one "
        f"after another{how_far(level, rows)}."
    )
    scope = "That figure does not hold for much shorter kernels."
    return " ".join(filter(None, [text, scope, cost_of_events(level, rows)]))


def submission(data: Data) -> Reading:
    """Which pattern to use, for which kernels, and how far it scales."""
    return own.every_pattern(data) if is_of_own_study(data) else best_pattern(data)


@reading_of("submission", every_case=True)
def best_pattern_recipe(cases: pd.DataFrame) -> Code | None:
    level = winner(cases)
    if level is None:
        return None
    holds_for = (
        f"For kernels of {duration(level.kernel_seconds)}. Much shorter ones may lose by it."
    )
    return pattern_recipe(level, holds_for)


def recipe(data: Data) -> Reading:
    """The measured code that gains most, for your own pyopencl program."""
    if is_of_own_study(data):
        return own.every_pattern_recipe(data) or pools_recipe(data)
    return pools_recipe(data) or best_pattern_recipe(data)


@reading_of("submission", every_case=True)
def pattern_verdicts(cases: pd.DataFrame) -> pd.DataFrame:
    told = cases[cases.status != "skipped"]
    rows = at_largest_n(told)
    rows = rows.assign(
        verdict=rows.verdict.where(rows.status == "ok", rows.status),
        in_flight=rows.in_flight.astype("Int64"),
    )
    figures = ["speedup", "speedup_low", "speedup_high", "speedup_limit", "in_flight"]
    names = {"n": "N", "speedup_limit": "fused", "mechanism": "what_ran"}
    return rows[["pattern", "n", "verdict", *figures, "mechanism"]].rename(columns=names)


def verdicts(data: Data) -> Reading:
    """Each pattern's verdict at its largest N."""
    return own.every_pattern_table(data) if is_of_own_study(data) else pattern_verdicts(data)


submission_table = verdicts


@reading_of("submission")
def why_not(cases: pd.DataFrame) -> str:
    """Why the other patterns fall short, from what their kernels saw."""
    rows = at_largest_n(cases).query("n > 1")
    alone = (rows.in_flight == 1) & rows.witness_agrees.astype(bool)
    by_design = rows.pattern.isin(IN_TURN) & alone
    no_room = has_no_room(rows) & ~by_design
    held_back = alone & ~by_design & ~no_room
    unclear = (rows.verdict == "unclear") & ~(by_design | no_room | held_back)
    parts = []
    if by_design.any():
        parts.append(
            f"By design, each kernel waits for the last in {joined(rows.pattern[by_design])}."
        )
    if no_room.any():
        parts.append(
            f"Nothing can be said of {joined(rows.pattern[no_room])}: one launch of as many "
            "work-groups gained nothing either, so the device had no room."
        )
    if held_back.any():
        parts.append(
            f"Under {joined(rows.pattern[held_back])} kernels may overlap, but this runtime never "
            "had two in flight."
        )
    for case in rows[rows.verdict == "partial"].itertuples():
        parts.append(
            f"{case.pattern} had {case.in_flight:.0f} of {case.n} in flight and gained "
            f"{times(case.speedup)}, where one fused launch gains {times(case.speedup_limit)}."
        )
    if unclear.any():
        parts.append(f"The evidence does not settle {joined(rows.pattern[unclear])}.")
    return " ".join(parts)


@reading_of("submission")
def witness(cases: pd.DataFrame) -> str:
    """Whether what the kernels saw agrees with the speedups, and how far the baseline drifted."""
    odd = cases[~cases.witness_agrees.astype(bool)]
    drift = f"One kernel's time drifted by at most {cases.drift.abs().max():.1%} across a case."
    if odd.empty:
        return f"The witness agrees with the speedup in every measured case. {drift}"
    which = [
        f"{case.pattern} at N = {case.n}, group {case.group_size} ({case.in_flight:.0f} in "
        f"flight, {times(case.speedup)})"
        for case in odd.head(MOST_LISTED).itertuples()
    ]
    if len(odd) > MOST_LISTED:
        which.append(f"{len(odd) - MOST_LISTED} more")
    return (
        f"Witness and speedup disagree in {counted(len(odd), 'case')}: {joined(which)}. There the "
        f"verdict is unclear, and no advice rests on it. {drift}"
    )


@reading_of("submission")
def single_kernel(cases: pd.DataFrame) -> Table:
    """t1 as timed before the N kernels and after them, at the N nearest to four."""
    rows = near_usual_n(cases)
    names = {
        "kernel_before_seconds": "t1 before",
        "kernel_after_seconds": "t1 after",
        "seconds": "tN",
    }
    seconds = {title: rows[name].map(duration) for name, title in names.items()}
    return Table(pd.DataFrame({"pattern": rows.pattern, "N": rows.n, **seconds}))


@reading_of("submission")
def reference_rules(cases: pd.DataFrame) -> pd.DataFrame:
    """The verdict beside three pass rules in common use, at the N nearest to four."""
    rules = {
        "rule_best": "best speedup > 0.8 N",
        "rule_ratio": "tN / t1 < 1.5",
        "rule_gap": "|tN − t1| / tN ≤ 0.2",
    }
    rows = near_usual_n(cases)[["pattern", "n", "verdict", *rules]]
    return rows.rename(columns={"n": "N", **rules})
