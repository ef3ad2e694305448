"""Plots of the submission, latency and overlap studies."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ..axes import size_text
from .look import (
    BLUE,
    INK,
    LIMIT,
    NothingToPlot,
    Plot,
    bars,
    curve,
    legend,
    log_scale,
    log_x,
    mark_of,
    ok,
    panels,
    plot_of,
    row_names,
)


def pattern_label(cases: pd.DataFrame) -> str:
    """The pattern's name, and what really ran where the name does not say it."""
    pattern, mechanisms = cases.pattern.iloc[0], cases.mechanism.dropna()
    mechanism = mechanisms.iloc[0] if len(mechanisms) else ""
    if "substitute" in mechanism:
        return f"{pattern} (substitute)"
    told = mechanism and pattern in ("batched", "multiple_list", "multiple_engine")
    return f"{pattern} ({mechanism})" if told else pattern


@plot_of("submission")
def speedup(cases: pd.DataFrame) -> Plot:
    """Speedup against N for each pattern, under the ideal line.

    Example:
        gs.plot.speedup(run.cases.query("group_size == 1"))
    """
    groups, patterns = sorted(ok(cases).group_size.unique()), list(cases.pattern.unique())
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
        log_x(axes, "n", counts, 8)
        axes.set(title=f"work-group of {group}", xlabel="N, the number of kernels")
    log_scale(grid[0, 0].yaxis)
    grid[0, 0].set_ylabel("speedup over one after another")
    legend(figure, 3)
    return figure


@plot_of("submission")
def timelines(cases: pd.DataFrame, n: int | None = None) -> Plot:
    """When each kernel started and ended, in the order that the kernels themselves recorded.

    Example:
        gs.plot.timelines(run, n=4)
    """
    seen = ok(cases).query("order != '' and group_size == group_size.min()")
    if n is not None:
        seen = seen[seen.n == n]
    if seen.empty:
        raise NothingToPlot
    shown = seen.loc[seen.groupby("pattern", sort=False).n.idxmax()]
    rows = -(-len(shown) // 3)
    alt = "One timeline per pattern: a bar per kernel, from its start to its end."
    figure, grid = panels(alt, rows, 3, 0.5 + 1.6 * rows)
    for axes, case in zip(grid.flat, shown.itertuples(), strict=False):
        starts, ends = np.array(case.order.split(), int).reshape(-1, 2).T
        axes.barh(
            np.arange(case.n) + 1, ends - starts, left=starts, color=mark_of(case.pattern)["color"]
        )
        flag = "" if case.witness_agrees else "\nthe speedup disagrees"
        axes.set_title(
            f"{case.pattern}\n{case.in_flight:.0f} of {case.n} in flight{flag}", size=9.5
        )
        axes.set(xticks=[], yticks=sorted({1, case.n}), ylim=(case.n + 0.6, 0.4))
        axes.grid(False)
    for axes in grid.flat[len(shown) :]:
        axes.set_axis_off()
    figure.supxlabel("order of starts and ends (not time)", size=10.5)
    figure.supylabel("kernel", size=10.5)
    return figure


@plot_of("latency")
def latency(cases: pd.DataFrame) -> Plot:
    """Microseconds per tiny launch for each pattern, with and without events.

    Example:
        gs.plot.latency(run)
    """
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
            height = 0.84 / len(kinds)
            places = [
                list(labels).index(one) - 0.42 + (index + 0.5) * height for one in rows.pattern
            ]
            style = {"height": height, "color": mark_of(kind)["color"], "label": names[kind]}
            bars(axes, places, rows, "us_per_launch", **style)
        row_names(axes, [label.replace(" (", "\n(") for label in labels.values()])
        axes.set(title=f"{n} per wait", xlabel="µs per launch")
    legend(figure)
    return figure


@plot_of("overlap")
def overlap(cases: pd.DataFrame) -> Plot:
    """The gain from issuing commands together, against the most that they could gain.

    Example:
        gs.plot.overlap(run)
    """
    sizes = sorted(ok(cases)["size"].unique())[-3:]
    kinds = cases[["commands", "engine"]].drop_duplicates()
    keys = list(kinds.itertuples(index=False, name=None))
    alt = "Speedup of kernels and copies issued together, with the best possible marked."
    figure, grid = panels(alt, 1, len(sizes), 1.5 + 0.4 * len(keys), sharey=True, sharex=True)
    for axes, size in zip(grid[0], sizes, strict=True):
        rows = cases[cases["size"] == size]
        places = [keys.index(key) for key in zip(rows.commands, rows.engine, strict=True)]
        limits = rows.speedup_limit.to_numpy(float)
        axes.barh(places, limits, 0.6, color="#e2e2e2", label="best possible")
        bars(axes, places, rows, "speedup", height=0.6, color=BLUE, label="measured")
        axes.axvline(1, color=INK, linestyle=":", linewidth=1, label="no overlap")
        row_names(
            axes,
            [name + f"\non a {engine} engine" * (engine != "default") for name, engine in keys],
        )
        axes.set(title=size_text(size), xlabel="speedup")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    legend(figure)
    return figure
