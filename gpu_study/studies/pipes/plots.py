"""Pipe rates against size, against the copy and against each other."""

import matplotlib as mpl
import numpy as np
import pandas as pd

from ...axes import size_text
from ...reading.cases import Data
from ...reading.sweep_plots import sweep
from ...report.drawing import (
    GREY,
    INK,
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
from ...store.frames import Run
from .reading import paired

__all__ = ["bandwidth", "native_against_portable", "share_of_copy"]

mark_of = marks_for(["bulk", "work_group", "sub_group", "item", "reserve"])


def bandwidth(data: Data) -> Plot:
    """GB/s against size, by packet type and mode, under the plain copy."""
    cases = data.cases if isinstance(data, Run) else data
    studies = set(cases.study)
    if "pipes" in studies or len(studies) != 1 or "gb_per_s" not in cases:
        return pipe_bandwidth(data)
    return sweep(data, y="gb_per_s")


def copy_ceiling(cases: pd.DataFrame) -> pd.DataFrame:
    """The `buffer` cases, or where the frame has none, the copies timed beside the pipes."""
    if (cases.transport == "buffer").any():
        return cases[cases.transport == "buffer"]
    seconds = cases.groupby("size").copy_seconds.median()
    return (
        (2e-9 * seconds.index / seconds).rename("gb_per_s").reset_index().assign(status="skipped")
    )


@plot_of("pipes")
def pipe_bandwidth(cases: pd.DataFrame) -> Plot:
    transports = [name for name in ok(cases).transport.unique() if name != "buffer"] or ["buffer"]
    dtypes = list(cases.dtype.unique())
    alt = "GB/s against data size for each packet type and mode, under the plain copy's line."
    height = 1.3 + 2.7 * len(transports)
    figure, grid = panels(alt, len(transports), len(dtypes), height, sharex=True, sharey=True)
    for row, transport in zip(grid, transports, strict=True):
        for axes, dtype in zip(row, dtypes, strict=True):
            typed = cases[cases.dtype == dtype]
            for mode, line in typed[typed.transport == transport].groupby("mode", sort=False):
                curve(axes, line, "size", "gb_per_s", mode, **mark_of(mode))
            curve(axes, copy_ceiling(typed), "size", "gb_per_s", "plain copy", **LIMIT)
            log_x(axes, ok(cases)["size"], size_text, 9 // len(dtypes))
            axes.set_title(f"{transport}, {dtype}")
        row[0].set_ylabel("GB/s")
    log_scale(grid[0, 0].yaxis)
    legend(figure, 6)
    return figure


@plot_of("pipes")
def share_of_copy(cases: pd.DataFrame) -> Plot:
    """A heat map of each mode's rate as a share of the plain copy's."""
    pipes = cases[cases.transport != "buffer"]
    pipes = pipes[pipes.transport.isin(ok(pipes).transport)]
    sizes = sorted(pipes["size"].unique())
    parts = list(pipes.groupby(["transport", "dtype"], sort=False))
    modes = list(pipes["mode"].unique())
    alt = "Heat map of each mode's share of the plain copy's rate, by size and packet type."
    figure, grid = panels(
        alt, len(parts), 1, 0.5 + len(parts) * (0.35 + 0.22 * len(modes)), sharex=True
    )
    for axes, ((transport, dtype), part) in zip(grid.flat, parts, strict=True):
        shares = part.pivot(index="mode", columns="size", values="of_copy")
        shares = shares.reindex(index=modes, columns=sizes).to_numpy(float)
        axes.imshow(shares, vmin=0, vmax=1.1, aspect="auto", cmap=mpl.colormaps["Blues"])
        for case in part.itertuples():
            share = case.of_copy
            text = (
                case.status
                if np.isnan(share)
                else f"{share:.0%}"
                if share >= 0.0995
                else f"{share:.1%}"
            )
            color = GREY if np.isnan(share) else "white" if share > 0.6 else INK
            where = sizes.index(case.size), modes.index(case.mode)
            axes.text(
                *where, text, ha="center", va="center", size=8.5, color=color, in_layout=False
            )
        axes.set_yticks(range(len(modes)), modes, size=9)
        axes.set_xticks(range(len(sizes)), map(size_text, sizes), size=9)
        axes.set_title(f"{transport}, {dtype}", loc="left", pad=3)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.grid(False)
    return figure


@plot_of("pipes")
def native_against_portable(cases: pd.DataFrame) -> Plot:
    """How many times faster the portable pipe is than the native one, where both ran."""
    both = paired(cases)
    if both.empty:
        raise NothingToPlot
    dtypes = list(both.dtype.unique())
    alt = "The portable pipe's rate divided by the native pipe's, against size."
    figure, grid = panels(alt, 1, len(dtypes), 3.6, sharey=True)
    for axes, dtype in zip(grid[0], dtypes, strict=True):
        for mode, line in both[both.dtype == dtype].groupby("mode", sort=False):
            curve(axes, line, "size", "gain", mode, **mark_of(mode))
        axes.axhline(1, label="as fast as native", **LIMIT)
        log_x(axes, both["size"], size_text, 9 // len(dtypes))
        axes.set_title(dtype)
    log_scale(grid[0, 0].yaxis)
    grid[0, 0].set_ylabel("portable / native")
    legend(figure, 6)
    return figure
