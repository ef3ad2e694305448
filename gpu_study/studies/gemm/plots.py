"""The ladder of kernels."""

import math

import pandas as pd

from ...report.drawing import Plot, bars, marks_for, panels, plot_of, row_names
from .reading import kernel_names

__all__ = ["gemm"]

mark_of = marks_for(["blocked", "tiled", "tensor", "naive", "clblast", "sustained", "mine"])


@plot_of("gemm")
def gemm(cases: pd.DataFrame) -> Plot:
    """The ladder: GFLOP/s of each kernel beside the peers, for each n."""
    sizes = sorted(cases.n.unique())
    names = dict(zip(cases.kernel, kernel_names(cases), strict=True))
    columns = min(len(sizes), 2)
    rows = math.ceil(len(sizes) / columns)
    alt = "GFLOP/s of each matrix multiply kernel and of the peers."
    height = 0.5 + rows * (0.6 + 0.3 * len(names))
    figure, grid = panels(alt, rows, columns, height, sharex=True, sharey=True)
    for axes, n in zip(grid.flat, sizes, strict=False):
        part = cases[cases.n == n]
        places = [list(names).index(kernel) for kernel in part.kernel]
        colors = [mark_of(kernel)["color"] for kernel in part.kernel]
        bars(axes, places, part, "gflop_per_s", color=colors)
        row_names(axes, list(names.values()))
        axes.set_title(f"n = {n}")
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.locator_params("x", nbins=5)
    for axes in grid.flat[len(sizes) :]:
        axes.set_axis_off()
    figure.supxlabel("GFLOP/s")
    return figure
