"""Which pattern to use, and why the others fall short."""

import pandas as pd

from ...reading.cases import best, reading_of
from ...report.blocks import Code
from ...report.text import counted, joined, times, with_interval
from ...store.intervals import SERIAL_BELOW

__all__ = ["recipe", "reference_rules", "submission", "verdicts", "why_not", "witness"]

LEVEL = 0.9  # of a pattern's best speedup
TIE = 0.95
# Among patterns that tie, the one that is simplest to write, and works on most devices, wins.
RECIPES = {
    "multiple_queue": """queues = [cl.CommandQueue(context) for _ in kernels]
for queue, kernel in zip(queues, kernels):  # the kernels' arguments are already set
    gs.launch(queue, kernel, global_size, local_size)  # makes no event
    queue.flush()
for queue in queues:
    queue.finish()""",
    "immediate": """any_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
queue = cl.CommandQueue(context, properties=any_order)
for kernel in kernels:  # their arguments are already set
    gs.launch(queue, kernel, global_size, local_size)  # makes no event
    queue.flush()
queue.finish()""",
    "multiple_queue_events": """queues = [cl.CommandQueue(context) for _ in kernels]
for queue, kernel in zip(queues, kernels):  # the kernels' arguments are already set
    cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)
    queue.flush()
for queue in queues:
    queue.finish()""",
}
IN_A_STUDY = """# This pattern needs calls that pyopencl lacks. Inside a study:
way = gs.submit(device, "{}", launches)
way.prepare()
way.launch()
device.wait()"""


def smallest_group(cases: pd.DataFrame) -> pd.DataFrame:
    return cases[cases.group_size == cases.group_size.min()]


def at_largest_n(cases: pd.DataFrame) -> pd.DataFrame:
    cases = smallest_group(cases)
    return cases.loc[cases.groupby("pattern", sort=False).n.idxmax()]


def winner(cases: pd.DataFrame) -> pd.DataFrame:
    """The cases of the pattern to use; empty if none clearly gains."""
    cases = smallest_group(cases).query("pattern != 'fused'")
    gaining = (
        cases[(cases.speedup_low >= SERIAL_BELOW) & (cases.rounds > 1)]
        .groupby("pattern", sort=False)
        .speedup.max()
    )
    tied = list(gaining[gaining >= TIE * gaining.max()].index)
    chosen = [name for name in RECIPES if name in tied] or tied
    return cases[cases.pattern.isin(chosen[:1])].sort_values("n")


@reading_of("submission", "Submission")
def submission(cases: pd.DataFrame) -> str:
    """Which pattern to use, and how far it scales."""
    line = winner(cases)
    if line.empty:
        separate = cases[cases.pattern != "fused"]
        top = best(separate if len(separate) else cases, "speedup")
        most = f"{times(top.speedup)}, by {top.pattern} at N = {top.n}"
        if separate.empty or top.rounds < 2:
            return f"This run has too few patterns or rounds to advise. Its best was {most}."
        return f"No pattern in this run clearly ran separate kernels at once. The best was {most}."
    level = line[line.speedup >= LEVEL * line.speedup.max()].iloc[0]
    text = (
        f"To run kernels at once, use {level.pattern}: {level.n} kernels finish "
        f"{times(level.speedup)} as fast as one after another"
    )
    if level.n < line.n.max():
        text += ", and there it levels off."
    else:
        text += ", and it has not levelled off by then." if len(line) > 1 else "."
    plain = smallest_group(cases).query("pattern == 'multiple_queue_events' and n <= @level.n")
    if len(plain) and plain.n.max() == level.n and plain.speedup.max() < 0.8 * level.speedup:
        text += f" pyopencl's own launch, with its events, stops at {times(plain.speedup.max())}."
    return text


@reading_of("submission")
def recipe(cases: pd.DataFrame) -> str | None:
    """The lines that use the best pattern in your own pyopencl program."""
    for pattern in winner(cases).pattern:
        code = RECIPES.get(pattern, IN_A_STUDY.format(pattern))
        return Code(f"import pyopencl as cl\nimport gpu_study as gs\n\n{code}")
    return None


@reading_of("submission")
def verdicts(cases: pd.DataFrame) -> pd.DataFrame:
    """Each pattern's verdict at its largest N."""
    rows = at_largest_n(cases)
    return (
        rows[["pattern", "n", "verdict"]]
        .assign(
            speedup=with_interval(rows, "speedup"),
            fused=rows.speedup_limit,
            in_flight=rows.in_flight.astype(int),
            what_ran=rows.mechanism,
        )
        .rename(columns={"n": "N"})
    )


@reading_of("submission")
def why_not(cases: pd.DataFrame) -> str:
    """Why the other patterns fall short, from what their kernels saw."""
    rows = at_largest_n(cases).query("n > 1")
    by_design = rows.pattern.isin(["serial", "immediate_barrier"]) & (rows.in_flight == 1)
    alone = rows[~by_design & (rows.in_flight == 1)]
    parts = []
    if by_design.any():
        parts.append(
            f"By design, each kernel waits for the last in {joined(rows.pattern[by_design])}."
        )
    if len(alone):
        parts.append(
            f"Under {joined(alone.pattern)} kernels may overlap, but this runtime never had "
            "two in flight."
        )
    for case in rows[(rows.verdict == "partial") & (rows.in_flight > 1)].itertuples():
        parts.append(
            f"{case.pattern} had {case.in_flight:.0f} of {case.n} in flight and gained "
            f"{times(case.speedup)}, where one fused launch gains {times(case.speedup_limit)}."
        )
    if len(unclear := rows[rows.verdict == "unclear"]):
        parts.append(f"The timings do not settle {joined(unclear.pattern)}.")
    return " ".join(parts)


@reading_of("submission")
def witness(cases: pd.DataFrame) -> str:
    """Whether what the kernels saw agrees with the speedups, and how far the baseline drifted."""
    odd = cases[~cases.witness_agrees.astype(bool)]
    drift = f"One kernel's time drifted by at most {cases.drift.abs().max():.1%} across a case."
    if odd.empty:
        return f"The witness agrees with the speedup in every case. {drift}"
    which = [
        f"{case.pattern} at N = {case.n}, group {case.group_size} ({case.in_flight:.0f} in "
        f"flight, {times(case.speedup)})"
        for case in odd.head(8).itertuples()
    ]
    return (
        f"Witness and speedup disagree in {counted(len(odd), 'case')}: {joined(which)}. Do not "
        f"rely on those. {drift}"
    )


@reading_of("submission")
def reference_rules(cases: pd.DataFrame) -> pd.DataFrame:
    """The verdict beside three pass rules in common use, at the N nearest to four."""
    cases = smallest_group(cases)
    rows = cases[cases.n == cases.n[(cases.n - 4).abs().idxmin()]]
    names = {
        "n": "N",
        "rule_best": "best speedup > 0.8 N",
        "rule_ratio": "tN / t1 < 1.5",
        "rule_gap": "|tN − t1| / tN ≤ 0.2",
    }
    return rows[["pattern", "n", "verdict", *list(names)[1:]]].rename(columns=names)
