"""The cheapest way to launch."""

import pandas as pd

from ...reading.cases import largest, reading_of
from ...report.text import joined, number

__all__ = ["latency"]


@reading_of("latency", "Launch latency")
def latency(cases: pd.DataFrame) -> str:
    """The cheapest way to launch, and what events add to it."""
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
