"""The roofline."""

import numpy as np

from ...reading.cases import Data, measured, why_empty
from ...report.drawing import LIMIT, Plot, curve, legend, log_scale, notice, panels, styled
from ...report.text import number
from ..gemm.plots import mark_of
from .reading import ceilings

__all__ = ["roofline"]


@styled()
def roofline(data: Data) -> Plot:
    """Each kernel at the largest n, under the ceilings that the same run measured."""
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
