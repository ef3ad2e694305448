"""Plots of two runs against each other, and of many side by side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..report.drawing import (
    BLUE,
    GREY,
    LIMIT,
    ORANGE,
    RED,
    Plot,
    label_beside,
    legend,
    log_scale,
    notice,
    panels,
    row_names,
    styled,
)

__all__ = ["comparison", "side_by_side"]

VERDICTS = {
    "same": (GREY, "o"),
    "unclear": (ORANGE, "o"),
    "faster": (BLUE, "<"),
    "slower": (RED, ">"),
}
MOST_NAMES = 12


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
    table = table[table.ratio.notna()]
    if table.empty:
        return notice("Nothing to plot: the runs have no measured case in common.")
    figure, heights = strips(table, "Each case's ratio of new time to base time, by study.")
    axes = figure.axes[0]
    for verdict, (color, marker) in VERDICTS.items():
        rows = table[table.verdict == verdict]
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


@styled()
def side_by_side(table: pd.DataFrame) -> Plot:
    """Each run's time relative to like devices, from `gs.side_by_side`, with outliers named."""
    table = table[table.relative_time.notna()]
    if table.empty:
        return notice("Nothing to plot: no run has a measured case.")
    figure, heights = strips(table, "Each run's time relative to the median of like devices.")
    axes = figure.axes[0]
    for is_outlier, color, label in ((False, GREY, "a run"), (True, RED, "an outlier")):
        rows = table[table.outlier == is_outlier]
        axes.plot(
            rows.relative_time, heights[rows.index], "o", color=color, markersize=4, label=label
        )
    for run in table[table.outlier].nlargest(MOST_NAMES, "relative_time").itertuples():
        where = run.relative_time, heights[run.Index]
        label_beside(axes, f"{run.number} {run.label[:24]}", where, gap=5)
    ratio_axis(axes, "time / median of like devices")
    legend(figure)
    return figure
