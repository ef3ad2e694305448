"""The gain from overlap, against the most there is to gain."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from ...axes import size_text
from ...report.drawing import BLUE, INK, Plot, bars, legend, ok, panels, plot_of, row_names

__all__ = ["overlap"]


def row_name(commands: str, engine: str) -> str:
    return commands if engine == "default" else f"{commands}\non a {engine} engine"


@plot_of("overlap")
def overlap(cases: pd.DataFrame) -> Plot:
    """The gain from issuing commands together, against the most that they could gain."""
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
        row_names(axes, [row_name(*key) for key in keys])
        axes.set(title=size_text(size), xlabel="speedup")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    legend(figure)
    return figure
