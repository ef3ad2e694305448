"""A plot for any study, the user's own included."""

from functools import partial

import numpy as np

from ..errors import StudyError, unknown
from ..report.drawing import (
    BLUE,
    Plot,
    bars,
    curve,
    legend,
    log_scale,
    log_x,
    notice,
    numbered_mark,
    panels,
    row_names,
    styled,
)
from ..report.text import column_texts, value_text
from ..store.frames import Run
from ..store.units import unit_of
from .cases import Data, why_empty

__all__ = ["sweep"]

Y_LABELS = {"gb_per_s": "GB/s", "gflop_per_s": "GFLOP/s"}


@styled()
def sweep(data: Data, x: str | None = None, y: str | None = None) -> Plot:
    """Any one study's figure against one of its axes, with a line for each value of the others."""
    cases = data.cases if isinstance(data, Run) else data
    if cases.study.nunique() > 1:
        raise StudyError("This plot is of one study. Give it run.study(name).")
    if not (cases.status == "ok").any():
        return notice(f"Nothing to plot: {why_empty(cases, next(iter(cases.study), ''))}.")
    columns = list(cases)
    for name in {x, y} - {None, *columns}:
        raise unknown("column", name, columns)
    names = [name for name in columns[: columns.index("status")] if cases[name].notna().any()]
    varied = [name for name in names if cases[name].nunique() > 1]
    numeric = [name for name in varied if cases[name].dtype.kind in "iuf" and cases[name].min() > 0]
    x = x or next(reversed(numeric), None)
    figures = ("speedup", "gflop_per_s", "gb_per_s", "seconds")
    y = y or next(name for name in figures if name in cases and cases[name].notna().any())
    is_line = x is not None and cases[x].dtype.kind in "iuf"
    others = [name for name in varied if name != x or not is_line]
    texts = [column_texts(cases, name) for name in others or ["study"]]
    labels = [", ".join(parts) for parts in zip(*texts, strict=True)]
    alt = f"{y} of {cases.study.iloc[0]}, by {', '.join(varied) or 'case'}."
    if not (x and is_line):
        figure, grid = panels(alt, height=1.2 + 0.3 * len(cases))
        bars(grid[0, 0], range(len(cases)), cases, y, color=BLUE)
        row_names(grid[0, 0], labels)
        grid[0, 0].set_xlabel(Y_LABELS.get(y, y))
        return figure
    figure, grid = panels(alt)
    for index, (label, line) in enumerate(cases.groupby(np.array(labels), sort=False)):
        curve(grid[0, 0], line, x, y, label, **numbered_mark(index))
    log_x(grid[0, 0], cases[x].dropna(), partial(value_text, unit=unit_of(cases, x)))
    log_scale(grid[0, 0].yaxis)
    grid[0, 0].set(xlabel=x, ylabel=Y_LABELS.get(y, y))
    if others:
        legend(figure)
    return figure
