"""What each pattern gains for a user's own kernels."""

import numpy as np
import pandas as pd

from ...errors import StudyError
from ...reading.cases import Data
from ...report.drawing import (
    GREY,
    LIMIT,
    MARKS,
    Plot,
    label_beside,
    legend,
    log_scale,
    notice,
    numbered_mark,
    panels,
    plot_of,
    row_names,
)
from .reading import own_studies, settings_of

__all__ = ["gains"]


def gains(data: Data) -> Plot:
    """Each pattern's speedup over one in-order queue, for a study made by gs.every_pattern."""
    names = own_studies(data)
    if not names:
        return notice("Nothing to plot: no study here was made by gs.every_pattern.")
    if len(names) > 1:
        raise StudyError("This plot is of one study. Give it run.study(name).")
    return plot_of(names[0])(draw_gains)(data)


def draw_gains(cases: pd.DataFrame) -> Plot:
    settings = settings_of(cases)
    shown = list(settings.unique())[: len(MARKS)]
    patterns = list(cases.pattern.unique())
    alt = "Speedup over one in-order queue, one row per submission pattern."
    figure, grid = panels(alt, height=1.4 + len(patterns) * (0.2 + 0.04 * len(shown)))
    axes = grid[0, 0]
    for index, setting in enumerate(shown):
        rows = cases[(settings == setting) & (cases.status == "ok")]
        shift = 0.7 * ((index + 0.5) / len(shown) - 0.5)
        places = np.array([patterns.index(pattern) for pattern in rows.pattern]) + shift
        mark = numbered_mark(index)
        if len(rows):
            axes.hlines(places, rows.speedup_low, rows.speedup_high, color=mark["color"])
            axes.plot(rows.speedup, places, linestyle="", label=setting or "measured", **mark)
    axes.axvline(1, label="one in-order queue", **LIMIT)
    for place, pattern in enumerate(patterns):
        statuses = set(cases.status[cases.pattern == pattern]) - {"ok"}
        if statuses:
            label_beside(axes, ", ".join(sorted(statuses)), (1, place), gap=10, color=GREY)
    row_names(axes, patterns)
    log_scale(axes.xaxis)
    axes.set_xlabel("speedup over one in-order queue")
    if settings.nunique() > len(shown):
        axes.set_title(f"the first {len(shown)} of {settings.nunique()} settings")
    legend(figure, 3)
    return figure
