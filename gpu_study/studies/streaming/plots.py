"""The gain from streaming, by capacity."""

import pandas as pd

from ...axes import size_text
from ...report.drawing import INK, LIMIT, Plot, curve, legend, log_x, numbered_mark, panels, plot_of

__all__ = ["streaming"]


@plot_of("streaming")
def streaming(cases: pd.DataFrame) -> Plot:
    """The gain from streaming through a small pipe, against the pipe's capacity."""
    figure, grid = panels("Speedup of streaming against the pipe's capacity, for each data size.")
    axes = grid[0, 0]
    for index, (size, line) in enumerate(cases.groupby("size")):
        mark = numbered_mark(index)
        curve(axes, line, "capacity", "speedup", f"{size_text(size)} of data", **mark)
        if line.speedup_limit.notna().any():
            axes.axhline(line.speedup_limit.median(), **LIMIT | {"color": mark["color"]})
    axes.plot([], [], label="limit: a single plain copy", **LIMIT)
    axes.axhline(1, color=INK, linestyle=":", linewidth=1, label="no gain")
    log_x(axes, cases.capacity, size_text)
    axes.set(
        xlabel="capacity of the pipe", ylabel="speedup over one after the other", ylim=(0, None)
    )
    legend(figure, 5)
    return figure
