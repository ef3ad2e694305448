"""The cheapest way to launch."""

import pandas as pd

from ...reading.cases import largest, reading_of
from ...report.text import joined, number
from ..shared.failures import never_failed

__all__ = ["latency"]

WITH_EVENTS = {"off": "with no event", "on": "with an event", "profiling": "with profiling"}


@reading_of("latency", "Launch latency", every_case=True)
def latency(cases: pd.DataFrame) -> str:
    """The cheapest way to launch, and what events add to it."""
    rows = largest(never_failed(cases, "pattern"), "n")
    if rows.empty:
        return "No pattern launched tiny kernels soundly in all of its cases."
    lean = rows[rows.events == "off"] if (rows.events == "off").any() else rows
    top = lean.loc[lean.us_per_launch.idxmin()]
    verb = "is cheapest under" if lean.pattern.nunique() > 1 else "was timed under"
    text = (
        f"At {top.n} per wait, a tiny launch {verb} {top.pattern}: "
        f"{number(top.us_per_launch)} µs {WITH_EVENTS[top.events]}"
    )
    others = rows[(rows.pattern == top.pattern) & (rows.events != top.events)]
    costs = [
        f"{number(case.us_per_launch)} µs {WITH_EVENTS[case.events]}"
        for case in others.itertuples()
    ]
    return f"{text}, against {joined(costs)}." if costs else f"{text}."
