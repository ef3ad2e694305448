"""The plot of many runs side by side."""

import pandas as pd

from ..report.drawing import GREY, RED, Plot, label_beside, legend, notice, styled
from ..store.fleet import has_peers, per_study
from .comparison_plots import ratio_axis, strips

__all__ = ["side_by_side"]

NAME_CHARACTERS = 16


@styled()
def side_by_side(table: pd.DataFrame) -> Plot:
    """Each run's time relative to like devices, from `gs.side_by_side`, with outliers named."""
    table = per_study(table)
    table = table[table.relative_time.notna() & has_peers(table)].reset_index(drop=True)
    if table.empty:
        return notice("Nothing to plot: no two runs of like devices share a measured case.")
    figure, heights = strips(table, "Each run's time relative to the median of like devices.")
    axes = figure.axes[0]
    slowest = table.worst.map(lambda cases: cases[0][0] if cases else None).astype(float)
    shown = slowest.fillna(table.relative_time)
    for chosen, marker, color, label in (
        (~table.outlier, "o", GREY, "a run's mean"),
        (table.outlier & slowest.isna(), "o", RED, "an outlier's mean"),
        (slowest.notna(), ">", RED, "an outlier's worst case"),
    ):
        if chosen.any():
            axes.plot(
                shown[chosen], heights[chosen], marker, color=color, markersize=4, label=label
            )
    worst_first = table[table.outlier].assign(shown=shown).sort_values("shown", ascending=False)
    for study, runs in worst_first.groupby("study"):
        more = f" and {len(runs) - 1} more" if len(runs) > 1 else ""
        text = runs.label.iloc[0][:NAME_CHARACTERS] + more
        rightmost = shown[table.study == study].max()
        label_beside(axes, text, (rightmost, heights[runs.index[0]]), gap=5)
    ratio_axis(axes, "time / median of like devices")
    legend(figure)
    return figure
