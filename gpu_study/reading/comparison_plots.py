"""Plots of two runs against each other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..report.drawing import (
    BLUE,
    GREY,
    LIMIT,
    ORANGE,
    PINK,
    RED,
    Plot,
    legend,
    log_scale,
    notice,
    panels,
    row_names,
    styled,
)

__all__ = ["comparison"]

VERDICTS = {
    "same": (GREY, "o"),
    "unclear": (ORANGE, "o"),
    "unfinished": (PINK, "x"),
    "faster": (BLUE, "<"),
    "slower": (RED, ">"),
}


def strips(table: pd.DataFrame, alt: str) -> tuple[Plot, pd.Series]:
    """A row per study, and each point's own height within its row."""
    studies = list(table.study.unique())
    figure, grid = panels(alt, height=1.7 + 0.55 * len(studies))
    row_names(grid[0, 0], studies)
    by_study = table.groupby("study").study
    within = (by_study.cumcount() + 0.5) / by_study.transform("size")
    return figure, table.study.map(studies.index) + 0.7 * (within - 0.5)


def ratio_axis(axes: Axes, label: str) -> None:
    """Logarithmic around 1, and never so narrow that noise looks like a change."""
    axes.axvline(1, **LIMIT)
    axes.update_datalim([(0.7, 0), (1.5, 0)])
    log_scale(axes.xaxis)
    axes.set_xlabel(label)


@styled()
def comparison(table: pd.DataFrame) -> Plot:
    """Each case's new time over its base time, from `gs.compare`. Changes show their intervals."""
    table = table[table.ratio.notna()].reset_index(drop=True)
    if table.empty:
        return notice("Nothing to plot: the runs have no undisturbed case in common.")
    figure, heights = strips(table, "Each case's ratio of new time to base time, by study.")
    axes = figure.axes[0]
    for verdict, (color, marker) in VERDICTS.items():
        rows = table[table.verdict == verdict]
        if rows.empty:
            continue
        label = f"{verdict} ({len(rows)})"
        axes.plot(rows.ratio, heights[rows.index], marker, color=color, markersize=4, label=label)
        if verdict in ("faster", "slower") or len(table) <= 40:
            bounded = rows[np.isfinite(rows.ratio_high)]
            axes.hlines(
                heights[bounded.index], bounded.ratio_low, bounded.ratio_high, color, linewidth=0.7
            )
    ratio_axis(axes, "new time / base time")
    legend(figure)
    return figure
