"""The roofline."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...reading.cases import Data, cases_of, measured, why_empty
from ...report.drawing import LIMIT, Plot, curve, legend, log_scale, notice, panels, styled
from ...report.text import number
from ..gemm.plots import mark_of
from ..gemm.reading import kernel_names, leading_case
from .reading import UNIT_NAMES, ceilings, tensor_format

__all__ = ["roofline"]

DASHES = {"fp32": "--", "tensor": "-."}


@styled()
def roofline(data: Data) -> Plot:
    """Each kernel at the best n, under the ceilings that the same run measured."""
    roofs = ceilings(data)
    if cases_of(data, "peak").empty:
        return notice("Nothing to plot: a roofline needs the peak study in the same run.")
    if "memory" not in roofs or len(roofs) < 2:
        return notice(f"Nothing to plot: {why_empty(data, 'peak')}.")
    memory = roofs.pop("memory")
    title = f"The slope is memory at {number(memory)} GB/s"
    alt = "Roofline: the device's ceilings, with each matrix multiply kernel that was measured."
    figure, grid = panels(alt, height=4.4)
    axes, widest = grid[0, 0], max(roofs.values()) / memory

    if len(multiplies := measured(data, "gemm")):
        n = leading_case(cases_of(data, "gemm")).n
        shown = multiplies[(multiplies.n == n) & (multiplies.kernel != "sustained")]
        widest = max([widest, *shown.reindex(columns=["intensity"]).intensity.dropna()])
        title += f"; n = {n}"
        draw_kernels(axes, shown)

    span = np.geomspace(0.1, 3 * widest, 200)
    costs = {"fp32": "", "tensor": f", three {tensor_format(measured(data, 'peak'))} products each"}
    for unit, roof in roofs.items():
        label = f"{UNIT_NAMES[unit]}{costs[unit]}: {number(roof)} GFLOP/s"
        style = LIMIT | {"linestyle": DASHES[unit]}
        axes.plot(span, np.minimum(roof, memory * span), label=label, **style)
    for axis in (axes.xaxis, axes.yaxis):
        log_scale(axis)
    axes.set(xlabel="flops per byte asked of global memory", ylabel="GFLOP/s", title=title)
    legend(figure, 3)
    return figure


def draw_kernels(axes: Axes, cases: pd.DataFrame) -> None:
    for kernel, case in cases.groupby("kernel", sort=False):
        name, mark = kernel_names(case)[0], mark_of(kernel)
        if "intensity" in case and case.intensity.notna().all():
            curve(axes, case, "intensity", "gflop_per_s", name, markersize=8, linestyle="", **mark)
        else:  # a library does not say how it tiles
            axes.axhline(case.gflop_per_s.iloc[0], color=mark["color"], linestyle=":", label=name)
