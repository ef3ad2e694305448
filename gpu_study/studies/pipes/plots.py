"""Pipe rates against size, against the copy and against each other."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...axes import size_text
from ...reading.cases import Data
from ...reading.sweep_plots import sweep
from ...report.drawing import (
    GREY,
    INK,
    LIMIT,
    RED,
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
from ...store.folder import FAILURES
from ...store.frames import Run
from . import PACKET_BYTES
from .clocks import clock_name, has_device_clock, on_leading_clock, paired
from .reading import share_text

__all__ = ["bandwidth", "native_against_portable", "share_of_copy", "unordered_against_ordered"]

mark_of = marks_for(["bulk", "work_group", "sub_group", "item", "reserve"])
HOST: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2, "marker": "", "zorder": 1}


def bandwidth(data: Data) -> Plot:
    """GB/s against size, by packet type and mode, under the plain copy."""
    cases = data.cases if isinstance(data, Run) else data
    studies = set(cases.study)
    if "pipes" in studies or len(studies) != 1 or "gb_per_s" not in cases:
        return pipe_bandwidth(data)
    return sweep(data, y="gb_per_s")


def copy_ceiling(cases: pd.DataFrame) -> pd.DataFrame:
    """The `buffer` cases, and at the sizes that have none, the copies timed beside the pipes."""
    own = cases[cases.transport == "buffer"]
    seconds = cases.groupby("size")[["copy_seconds", "host_copy_seconds"]].median()
    rates = seconds.rdiv(2e-9 * seconds.index.to_series(), axis=0)
    beside = rates.set_axis(["gb_per_s", "host_gb_per_s"], axis=1).reset_index()
    return pd.concat([own, beside.assign(status="skipped")]).drop_duplicates("size")


@plot_of("pipes")
def pipe_bandwidth(cases: pd.DataFrame) -> Plot:
    both_clocks, cases = has_device_clock(cases), on_leading_clock(cases)
    transports = [name for name in ok(cases).transport.unique() if name != "buffer"] or ["buffer"]
    dtypes = list(cases.dtype.unique())
    alt = "GB/s against data size for each packet type and mode, under the plain copy's line."
    height = 1.3 + 2.4 * len(transports)
    figure, grid = panels(alt, len(transports), len(dtypes), height, sharex=True, sharey=True)

    def draw(axes: Axes, line: pd.DataFrame, label: str, style: dict[str, Any]) -> None:
        curve(axes, line, "size", "gb_per_s", label, **style)
        if both_clocks:
            line = line.sort_values("size")
            axes.plot(line["size"], line.host_gb_per_s, color=style["color"], **HOST)

    for row, transport in zip(grid, transports, strict=True):
        for axes, dtype in zip(row, dtypes, strict=True):
            typed = cases[cases.dtype == dtype]
            for mode, line in typed[typed.transport == transport].groupby("mode", sort=False):
                draw(axes, line, mode, mark_of(mode))
            draw(axes, copy_ceiling(typed), "plain copy", LIMIT)
            log_x(axes, ok(cases)["size"], size_text, 9 // len(dtypes))
            axes.set_title(f"{transport}, {dtype}")
        row[0].set_ylabel(f"GB/s, by {clock_name(cases)}")
    if both_clocks:
        first = ok(cases).iloc[0]  # a point draws nothing, and gives the legend its entry
        grid[0, 0].plot(
            first["size"], first.host_gb_per_s, color=INK, label="by the host's clock", **HOST
        )
    log_scale(grid[0, 0].yaxis)
    legend(figure, 4 if both_clocks else 6)
    return figure


@plot_of("pipes")
def share_of_copy(cases: pd.DataFrame) -> Plot:
    """A heat map of each mode's rate, in percent of the plain copy's."""
    cases = on_leading_clock(cases)
    pipes = cases[(cases.transport != "buffer") & (cases.status != "skipped")]
    ok(pipes)
    pipes = pipes.assign(row=pipes.transport + " " + pipes["mode"])
    rows, sizes = list(pipes.row.unique()), sorted(pipes["size"].unique())
    parts = list(pipes.groupby("dtype", sort=False))
    alt = "Heat map of each mode's share of the plain copy's rate, by size and packet type."
    height = 0.7 + len(parts) * (0.35 + 0.21 * len(rows))
    figure, grid = panels(alt, len(parts), 1, height, sharex=True)
    for axes, (dtype, part) in zip(grid.flat, parts, strict=True):
        shares = part.pivot(index="row", columns="size", values="of_copy")
        shares = shares.reindex(index=rows, columns=sizes).to_numpy(float)
        axes.imshow(shares, vmin=0, vmax=1.1, aspect="auto", cmap="Blues")
        for case in part.itertuples():
            text, color = cell_of(case.of_copy, case.status)
            where = sizes.index(case.size), rows.index(case.row)
            axes.text(
                *where, text, ha="center", va="center", size=8.5, color=color, in_layout=False
            )
        axes.set_yticks(range(len(rows)), rows, size=9)
        axes.set_xticks(
            range(len(sizes)), [size_text(size).replace(" ", "\n") for size in sizes], size=9
        )
        axes.set_title(dtype, loc="left", pad=3)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.grid(False)
    grid[-1, 0].set_xlabel(f"% of the copy, by {clock_name(cases)}")
    return figure


def cell_of(share: float, status: str) -> tuple[str, str]:
    """A cell's text and its colour."""
    if np.isnan(share):
        return ("failed", RED) if status in FAILURES else ("-", GREY)
    return share_text(share).removesuffix("%"), "white" if share > 0.7 else INK


def gains(cases: pd.DataFrame, transport: str, other: str) -> Plot:
    both = paired(on_leading_clock(cases), transport, other)
    if both.empty:
        raise NothingToPlot
    dtypes = [name for name in PACKET_BYTES if name in set(both.dtype)]
    alt = f"The {transport} pipe's rate divided by the {other} pipe's, against size."
    figure, grid = panels(alt, 1, len(dtypes), 3.4, sharey=True)
    for axes, dtype in zip(grid[0], dtypes, strict=True):
        for mode, line in both[both.dtype == dtype].groupby("mode", sort=False):
            curve(axes, line, "size", "gain", mode, **mark_of(mode))
        axes.axhline(1, label=f"as fast as {other}", **LIMIT)
        log_x(axes, both["size"], size_text, 9 // len(dtypes))
        axes.set_title(dtype)
    log_scale(grid[0, 0].yaxis)
    grid[0, 0].set_ylabel(f"{transport} / {other}")
    legend(figure, 6)
    return figure


@plot_of("pipes")
def native_against_portable(cases: pd.DataFrame) -> Plot:
    """How many times faster the portable pipe is than the native one, where both ran."""
    return gains(cases, "portable", "native")


@plot_of("pipes")
def unordered_against_ordered(cases: pd.DataFrame) -> Plot:
    """How many times faster the portable pipe gets by giving up order."""
    return gains(cases, "unordered", "portable")
