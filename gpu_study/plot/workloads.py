"""Plots of the vadd and gemm studies."""

import matplotlib as mpl
import numpy as np
import pandas as pd

from ..axes import size_text
from ..findings.workloads import ceilings, link_floor
from ..tables import Data, duration, measured, number, why_empty
from .look import (
    INK,
    LIMIT,
    STYLE,
    Plot,
    bars,
    curve,
    label_beside,
    legend,
    log_scale,
    log_x,
    mark_of,
    notice,
    ok,
    panels,
    plot_of,
    row_names,
)

STEPS = ("upload", "add", "download")


@plot_of("vadd")
def vadd(cases: pd.DataFrame) -> Plot:
    """GB/s from host to host for each method, with the most that the link allows.

    Example:
        gs.plot.vadd(run)
    """
    figure, grid = panels("GB/s of vector add against vector size, for each method.", height=4.3)
    axes = grid[0, 0]
    for method, line in cases.groupby("method", sort=False):
        curve(axes, line, "size", "gb_per_s", method, **mark_of(method))
    floor = link_floor(cases)
    if len(floor):
        axes.plot(floor.index, 3e-9 * floor.index / floor, label="limit of the uploads", **LIMIT)
    log_x(axes, "size", cases["size"])
    log_scale(axes.yaxis)
    axes.set(xlabel="size of one vector", ylabel="GB/s, all three vectors")
    legend(figure)
    return figure


@plot_of("vadd")
def vadd_steps(cases: pd.DataFrame) -> Plot:
    """Where the time goes at the largest size: upload, add and download.

    Example:
        gs.plot.vadd_steps(run)
    """
    size = ok(cases)["size"].max()
    rows = cases[cases["size"] == size]
    alt = (
        f"Time of each method for vectors of {size_text(size)}, split into upload, add and "
        "download."
    )
    figure, grid = panels(alt, height=1.5 + 0.36 * len(rows))
    axes, places, left = grid[0, 0], np.arange(len(rows)), np.zeros(len(rows))
    times = rows.reindex(
        columns=["seconds", "seconds_low", "seconds_high", *(f"{step}_seconds" for step in STEPS)]
    )
    whole, low, high, *steps = 1e3 * times.to_numpy(float).T
    axes.barh(places, whole, 0.75, color="#d5d5d5", label="whole, as measured")
    for name, step in zip(STEPS, np.nan_to_num(steps), strict=True):
        axes.barh(places, step, 0.4, left, color=mark_of(name)["color"], label=f"{name} alone")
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
    """Upload and download bandwidth by size, for pageable and pinned memory.

    Example:
        gs.plot.transfers(run)
    """
    copies = cases[cases.method.isin(["pageable", "pinned"])]
    ok(copies)
    alt = "Upload and download GB/s against size, for pageable and pinned host memory."
    figure, grid = panels(alt, 1, 2, 3.4, sharey=True)
    for axes, direction in zip(grid[0], ("upload", "download"), strict=True):
        for method, line in copies.groupby("method", sort=False):
            curve(axes, line, "size", f"{direction}_gb_per_s", method, **mark_of(method))
        log_x(axes, "size", copies["size"], 4)
        axes.set_title(direction)
    grid[0, 0].set(ylabel="GB/s", ylim=(0, None))
    legend(figure)
    return figure


@plot_of("gemm")
def gemm(cases: pd.DataFrame) -> Plot:
    """The ladder: GFLOP/s of each kernel beside the peers, for each n.

    Example:
        gs.plot.gemm(run.cases.query("n == 1024"))
    """
    sizes, kernels = sorted(cases.n.unique()), list(cases.kernel.unique())
    columns = min(len(sizes), 2)
    rows = -(-len(sizes) // columns)
    alt = "GFLOP/s of each matrix multiply kernel and of the peers."
    figure, grid = panels(
        alt, rows, columns, 0.5 + rows * (0.6 + 0.3 * len(kernels)), sharex=True, sharey=True
    )
    for axes, n in zip(grid.flat, sizes, strict=False):
        part = cases[cases.n == n]
        colors = [mark_of(kernel)["color"] for kernel in part.kernel]
        bars(
            axes,
            [kernels.index(kernel) for kernel in part.kernel],
            part,
            "gflop_per_s",
            color=colors,
        )
        row_names(axes, kernels)
        axes.set_title(f"n = {n}")
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.locator_params("x", nbins=5)
    for axes in grid.flat[len(sizes) :]:
        axes.set_axis_off()
    figure.supxlabel("GFLOP/s", size=10.5)
    return figure


@mpl.rc_context(STYLE)
def roofline(data: Data) -> Plot:
    """Each kernel at the largest n, under the ceilings that the same run measured.

    Example:
        gs.plot.roofline(gs.run("gemm", "peak"))
    """
    rungs, roofs = measured(data, "gemm"), ceilings(data)
    if "intensity" not in rungs or rungs.intensity.isna().all():
        return notice(f"Nothing to plot: {why_empty(data, 'gemm')}.")
    if not {"memory", "fp32"} <= roofs.keys():
        return notice("A roofline needs the peak study in the same run.")
    n = rungs.n[rungs.gflop_per_s.idxmax()]
    rungs = rungs[rungs.n == n]
    figure, grid = panels(f"Roofline with each matrix multiply kernel at n = {n}.", height=4.4)
    axes, memory = grid[0, 0], roofs.pop("memory")
    span = np.geomspace(0.1, 3 * max(rungs.intensity.max(), max(roofs.values()) / memory), 200)
    names = {"fp32": "fp32 units", "tensor": "tensor cores, three products each"}
    for (unit, roof), dashes in zip(roofs.items(), ("--", "-."), strict=False):
        label = f"{names[unit]}: {number(roof)} GFLOP/s"
        axes.plot(
            span, np.minimum(roof, memory * span), label=label, **LIMIT | {"linestyle": dashes}
        )
    for kernel, rung in rungs.groupby("kernel", sort=False):
        if rung.intensity.notna().all():
            curve(
                axes,
                rung,
                "intensity",
                "gflop_per_s",
                kernel,
                markersize=8,
                linestyle="",
                **mark_of(kernel),
            )
        else:  # a library does not say how it tiles
            color = mark_of(kernel)["color"]
            axes.axhline(rung.gflop_per_s.iloc[0], color=color, linestyle=":", label=kernel)
    for axis in (axes.xaxis, axes.yaxis):
        log_scale(axis)
    axes.set(xlabel="flops per byte asked of global memory", ylabel="GFLOP/s")
    axes.set_title(f"n = {n}; the slope is memory at {number(memory)} GB/s")
    legend(figure, 3)
    return figure
