"""Speedups, and the order in which kernels started and ended."""

import math

import numpy as np
import pandas as pd

from ...opencl.pattern_names import SUBSTITUTE
from ...reading.cases import Data
from ...report.drawing import (
    LIMIT,
    NothingToPlot,
    Plot,
    curve,
    legend,
    log_scale,
    log_x,
    marks_for,
    ok,
    panels,
    plot_of,
)
from ..every_pattern.plots import gains
from .reading import is_of_own_study, smallest_group

__all__ = ["speedup", "timelines"]

mark_of = marks_for(
    [
        "multiple_queue",
        "multiple_queue_events",
        "immediate",
        "immediate_barrier",
        "batched",
        "multiple_list",
        "multiple_engine",
        "fused",
        "serial",
    ]
)


def pattern_label(cases: pd.DataFrame) -> str:
    """The pattern's name, and what really ran where the name does not say it."""
    pattern = cases.pattern.iloc[0]
    mechanism = next(iter(cases.mechanism.dropna()), "")
    if SUBSTITUTE in mechanism:
        return f"{pattern} {SUBSTITUTE}"
    told = mechanism and pattern in ("batched", "multiple_list", "multiple_engine")
    return f"{pattern} ({mechanism})" if told else pattern


def speedup(data: Data) -> Plot:
    """Speedup against N for each pattern. For a study made by gs.every_pattern, by pattern."""
    return gains(data) if is_of_own_study(data) else speedup_against_n(data)


def groups_with_lines(cases: pd.DataFrame) -> list[int]:
    """The group sizes that were measured at several N, or all of them if none was."""
    counts = ok(cases).groupby("group_size").n.nunique()
    return list(counts.index[counts > 1] if counts.max() > 1 else counts.index)


@plot_of("submission")
def speedup_against_n(cases: pd.DataFrame) -> Plot:
    groups, patterns = groups_with_lines(cases), list(cases.pattern.unique())
    alt = "Speedup against the number of kernels, one line per submission pattern."
    figure, grid = panels(alt, 1, len(groups), 4.8, sharey=True)
    counts = sorted(ok(cases).n.unique())
    for axes, group in zip(grid[0], groups, strict=True):
        axes.plot(counts, counts, label="ideal", **LIMIT)
        for pattern, line in cases[cases.group_size == group].groupby("pattern", sort=False):
            # Many patterns give the same answer, so their markers nest and none is hidden.
            size = 4 + 1.3 * (len(patterns) - 1 - patterns.index(pattern))
            style = mark_of(pattern) | {"markersize": size, "markerfacecolor": "none"}
            curve(axes, line, "n", "speedup", pattern_label(line), **style)
        log_x(axes, counts)
        axes.set(title=f"work-group of {group}", xlabel="N, the number of kernels")
    log_scale(grid[0, 0].yaxis)
    grid[0, 0].set_ylabel("speedup over one after another")
    legend(figure, 3)
    return figure


@plot_of("submission")
def timelines(cases: pd.DataFrame, n: int | None = None) -> Plot:
    """When each kernel started and ended, in the order that the kernels themselves recorded."""
    seen = smallest_group(ok(cases)).query("order != ''")
    if n is not None:
        seen = seen[seen.n == n]
    if seen.empty:
        raise NothingToPlot
    shown = seen.loc[seen.groupby("pattern", sort=False).n.idxmax()]
    rows = math.ceil(len(shown) / 3)
    alt = "One timeline per pattern: a bar per kernel, from its start to its end."
    figure, grid = panels(alt, rows, 3, 0.5 + 1.6 * rows, narrow_columns=2)
    for axes, case in zip(grid.flat, shown.itertuples(), strict=False):
        starts, ends = np.array(case.order.split(), int).reshape(-1, 2).T
        color = mark_of(case.pattern)["color"]
        axes.barh(np.arange(case.n) + 1, ends - starts, left=starts, color=color)
        flag = "" if case.witness_agrees else "\nthe speedup disagrees"
        axes.set_title(
            f"{case.pattern}\n{case.in_flight:.0f} of {case.n} in flight{flag}", size=9.5
        )
        axes.set(xticks=[], yticks=sorted({1, case.n}), ylim=(case.n + 0.6, 0.4))
        axes.grid(False)
    for axes in grid.flat[len(shown) :]:
        axes.set_axis_off()
    figure.supxlabel("order of starts and ends (not time)")
    figure.supylabel("kernel")
    return figure
