"""Readings of the submission, latency and overlap studies."""

import pandas as pd

from ..axes import size_text
from ..display import Code
from ..intervals import SERIAL_BELOW
from ..tables import number, with_interval
from .wording import best, counted, joined, largest, reading_of, times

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
    """Which pattern to use, and how far it scales.

    Example:
        gs.findings.submission(run)
    """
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
    """The lines that use the best pattern in your own pyopencl program.

    Example:
        print(gs.findings.recipe(run))
    """
    for pattern in winner(cases).pattern:
        code = RECIPES.get(pattern, IN_A_STUDY.format(pattern))
        return Code(f"import pyopencl as cl\nimport gpu_study as gs\n\n{code}")
    return None


@reading_of("submission")
def verdicts(cases: pd.DataFrame) -> pd.DataFrame:
    """Each pattern's verdict at its largest N.

    Example:
        gs.findings.verdicts(run)
    """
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
    """Why the other patterns fall short, from what their kernels saw.

    Example:
        gs.findings.why_not(run)
    """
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
    """Whether what the kernels saw agrees with the speedups, and how far the baseline drifted.

    Example:
        gs.findings.witness(run)
    """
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
    """The verdict beside three pass rules in common use, at the N nearest to four.

    Example:
        gs.findings.reference_rules(run)
    """
    cases = smallest_group(cases)
    rows = cases[cases.n == cases.n[(cases.n - 4).abs().idxmin()]]
    names = {
        "n": "N",
        "rule_best": "best speedup > 0.8 N",
        "rule_ratio": "tN / t1 < 1.5",
        "rule_gap": "|tN − t1| / tN ≤ 0.2",
    }
    return rows[["pattern", "n", "verdict", *list(names)[1:]]].rename(columns=names)


@reading_of("latency", "Launch latency")
def latency(cases: pd.DataFrame) -> str:
    """The cheapest way to launch, and what events add to it.

    Example:
        gs.findings.latency(run)
    """
    rows = largest(cases, "n")
    lean = rows[rows.events == "off"] if (rows.events == "off").any() else rows
    top = lean.loc[lean.us_per_launch.idxmin()]
    text = (
        f"At {top.n} per wait, a tiny launch is cheapest under {top.pattern}: "
        f"{number(top.us_per_launch)} µs"
    )
    names = {"on": "an event", "profiling": "profiling"}
    others = rows[(rows.pattern == top.pattern) & (rows.events != top.events)]
    costs = [
        f"{number(case.us_per_launch)} µs with {names[case.events]}" for case in others.itertuples()
    ]
    return f"{text}, against {joined(costs)}." if costs else f"{text}."


@reading_of("overlap", "Overlap")
def overlap(cases: pd.DataFrame) -> str:
    """Whether kernels and copies overlap at the largest size.

    Example:
        gs.findings.overlap(run)
    """
    rows = largest(cases, "size")
    top, size = best(rows, "speedup"), size_text(rows["size"].iloc[0])
    if (rows.verdict == "serial").all():
        return (
            f"Copies of {size} gain nothing from running beside a kernel or each other (at most "
            f"{times(top.speedup)})."
        )
    what = joined(top.commands.split("+"))
    return (
        f"With copies of {size}, {what} issued together are {times(top.speedup)} as fast as in "
        f"sequence, of a possible {times(top.speedup_limit)}."
    )
