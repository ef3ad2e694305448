"""Vector add by method, by step and by direction."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...axes import size_text
from ...report.drawing import (
    INK,
    LIMIT,
    Plot,
    curve,
    label_beside,
    legend,
    log_scale,
    log_x,
    marks_for,
    ok,
    panels,
    plot_of,
    row_names,
)
from ...report.text import duration
from .reading import COPYING, KERNEL_RATES, link_floor

__all__ = ["transfers", "vadd", "vadd_steps"]

mark_of = marks_for(["pipelined", "pinned", "mapped", "pageable", "resident", "mine"])

ON_THE_DEVICE = {
    "device_gb_per_s": {"linestyle": ":", "marker": "^"},
    "cold_gb_per_s": {"linestyle": ":", "markerfacecolor": "white"},
}

STEPS = ("upload", "add", "download")
mark_of_step = marks_for(STEPS)


@plot_of("vadd")
def vadd(cases: pd.DataFrame) -> Plot:
    """GB/s of each method, the link's limit, and the kernel warm and cold."""
    figure, grid = panels("GB/s of vector add against vector size, for each method.", height=4.3)
    axes = grid[0, 0]
    for method, line in cases.groupby("method", sort=False):
        mark = mark_of(method)
        curve(axes, line, "size", "gb_per_s", method, **mark)
        for column, style in ON_THE_DEVICE.items():
            if column in line and line[column].notna().any():
                label = f"{method}, {KERNEL_RATES[column]}"
                curve(axes, line, "size", column, label, **mark | style)
    floor = link_floor(cases)
    if len(floor):
        axes.plot(floor.index, 3e-9 * floor.index / floor, label="limit of the uploads", **LIMIT)
    log_x(axes, cases["size"], size_text)
    log_scale(axes.yaxis)
    axes.set(xlabel="size of one vector", ylabel="GB/s, all three vectors")
    legend(figure)
    return figure


def milliseconds(rows: pd.DataFrame, column: str) -> NDArray[np.float64]:
    return 1e3 * rows.reindex(columns=[column])[column].to_numpy(float)


@plot_of("vadd")
def vadd_steps(cases: pd.DataFrame) -> Plot:
    """Where the time goes at the largest size: upload, add and download."""
    size = ok(cases)["size"].max()
    rows = cases[cases["size"] == size]
    alt = (
        f"Time of each method for vectors of {size_text(size)}, split into upload, add and "
        "download."
    )
    figure, grid = panels(alt, height=1.5 + 0.36 * len(rows))
    axes = grid[0, 0]
    places, left = np.arange(len(rows)), np.zeros(len(rows))
    whole, low, high = (milliseconds(rows, f"seconds{end}") for end in ("", "_low", "_high"))
    axes.barh(places, whole, 0.75, color="#d5d5d5", label="whole, as measured")
    for name in STEPS:
        step = np.nan_to_num(milliseconds(rows, f"{name}_seconds"))
        if not step.any():
            continue
        axes.barh(places, step, 0.4, left, color=mark_of_step(name)["color"], label=f"{name} alone")
        left += step
    axes.hlines(places, low, high, color=INK, linewidth=1)
    for place, case, end in zip(places, rows.itertuples(), np.fmax(high, left), strict=True):
        text = duration(case.seconds) if case.status == "ok" else case.status
        label_beside(axes, text, (end, int(place)))
    if size in (floor := link_floor(cases)):
        axes.axvline(1e3 * floor[size], label="pinned uploads: the floor", **LIMIT)
    row_names(axes, list(rows.method))
    axes.set(
        xlabel=f"ms for vectors of {size_text(size)}",
        xlim=(0, 1.15 * np.nanmax(np.fmax(high, left))),
    )
    legend(figure, 3)
    return figure


@plot_of("vadd")
def transfers(cases: pd.DataFrame) -> Plot:
    """Upload and download bandwidth by size, for pageable and pinned memory."""
    copies = cases[cases.method.isin(COPYING)]
    ok(copies)
    alt = "Upload and download GB/s against size, for pageable and pinned host memory."
    figure, grid = panels(alt, 1, 2, 3.4, sharey=True)
    for axes, direction in zip(grid[0], ("upload", "download"), strict=True):
        for method, line in copies.groupby("method", sort=False):
            curve(axes, line, "size", f"{direction}_gb_per_s", method, **mark_of(method))
        log_x(axes, copies["size"], size_text, 4)
        axes.set_title(direction)
    grid[0, 0].set(ylabel="GB/s", ylim=(0, None))
    legend(figure)
    return figure
