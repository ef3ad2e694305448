"""The gain of each pool of queues, against the kernels' length."""

import pandas as pd

from ...report.drawing import (
    LIMIT,
    Plot,
    curve,
    legend,
    log_scale,
    log_x,
    numbered_mark,
    ok,
    panels,
    plot_of,
)
from ...report.text import counted
from .reading import length_text

__all__ = ["break_even"]


@plot_of("break_even")
def break_even(cases: pd.DataFrame) -> Plot:
    """Speedup over one queue against the kernels' length, with a line for each pool size."""
    figure, grid = panels("Speedup over one queue by kernel length, one line per number of queues.")
    axes = grid[0, 0]
    pools = cases[cases.queues > 1] if (cases.queues > 1).any() else cases
    for index, (_, line) in enumerate(pools.groupby("queues")):
        label = counted(int(line.queues.iloc[0]), "queue")
        curve(axes, line, "duration_us", "speedup", label, **numbered_mark(index))
    axes.axhline(1, label="one queue", **LIMIT)
    log_x(axes, ok(cases).duration_us, length_text, most=10)
    log_scale(axes.yaxis)
    axes.set(xlabel="length of each kernel", ylabel="speedup over one queue")
    legend(figure)
    return figure
