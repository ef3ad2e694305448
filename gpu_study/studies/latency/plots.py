"""The cost of a launch, by pattern."""

import pandas as pd

from ...report.drawing import Plot, bars, legend, marks_for, ok, panels, plot_of, row_names
from ..submission.plots import pattern_label

__all__ = ["latency"]

ROW_HEIGHT = 0.84  # of one pattern's bars together

mark_of = marks_for(["off", "on", "profiling"])


@plot_of("latency")
def latency(cases: pd.DataFrame) -> Plot:
    """Microseconds per tiny launch for each pattern, with and without events."""
    counts = sorted({ok(cases).n.min(), ok(cases).n.max()})
    labels = {
        pattern: pattern_label(rows) for pattern, rows in cases.groupby("pattern", sort=False)
    }
    kinds = list(cases.events.unique())
    names = {"off": "no events", "on": "events", "profiling": "events and profiling"}
    alt = "Microseconds per launch for each pattern, with no events, events and profiling."
    figure, grid = panels(alt, 1, len(counts), 1.4 + 0.17 * len(labels) * len(kinds), sharey=True)
    for axes, n in zip(grid[0], counts, strict=True):
        for index, kind in enumerate(kinds):
            rows = cases[(cases.n == n) & (cases.events == kind)]
            height = ROW_HEIGHT / len(kinds)
            shift = (index + 0.5) * height - ROW_HEIGHT / 2
            places = [list(labels).index(pattern) + shift for pattern in rows.pattern]
            style = {"height": height, "color": mark_of(kind)["color"], "label": names[kind]}
            bars(axes, places, rows, "us_per_launch", **style)
        row_names(axes, [label.replace(" (", "\n(") for label in labels.values()])
        axes.set(title=f"{n} per wait", xlabel="µs per launch")
    legend(figure)
    return figure
