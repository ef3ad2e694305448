"""A plot for any study, the user's own included."""

import textwrap
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..errors import unknown
from ..report.drawing import (
    BLUE,
    INK,
    MARKS,
    SKY,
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
from ..report.text import case_texts, column_title, time_unit, value_text
from ..store.units import unit_of
from .cases import Data, commonest_reason
from .caveats import axes_of
from .sweep import merit_of, one_study, ranked

__all__ = ["sweep"]

MOST_BARS = 24
ENDS = ("", "_low", "_high")
COLD = {"linestyle": ":", "markerfacecolor": "white"}


@styled()
def sweep(data: Data, x: str | None = None, y: str | None = None) -> Plot:
    """Any one study's figure against one of its axes, with a line for each value of the others.

    With no axis of numbers, or too many lines to tell apart, it draws the best cases as bars.
    Where caches were emptied, a second panel has the device's figures, warm and cold.
    """
    cases = one_study(data).reset_index(drop=True)
    if not (cases.status == "ok").any():
        return notice(f"Nothing to plot: {commonest_reason(cases)}.")
    for name in {x, y} - {None, *cases}:
        raise unknown("column", name, cases)
    y = y or merit_of(cases)
    names = ["run"] * (cases.run.nunique() > 1) + axes_of(cases)
    varied = [name for name in names if cases[name].nunique(dropna=False) > 1]
    x = x or axis_for_lines(cases, varied)
    alt = f"{column_title(y)} of {cases.study.iloc[0]}, by {', '.join(varied) or 'case'}."
    figures, y_label = figures_to_draw(cases, y)
    if x and is_numbers(cases[x]):
        return as_lines(cases, figures, x, [name for name in varied if name != x], y_label, alt)
    order = ranked(cases, y).index
    labels = case_texts(cases.loc[order], varied or names or ["study"])
    return as_bars(figures.loc[order], labels, y_label, alt)


def is_numbers(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf" and bool(values.notna().all())


def axis_for_lines(cases: pd.DataFrame, varied: list[str]) -> str | None:
    """The axis of numbers with the most values, if that leaves few enough lines."""
    numeric = [name for name in reversed(varied) if is_numbers(cases[name])]
    x = max(numeric, key=lambda name: cases[name].nunique(), default=None)
    others = [name for name in varied if name != x]
    lines = len(set(case_texts(cases, others)))
    return x if lines <= len(MARKS) else None


def figures_to_draw(cases: pd.DataFrame, y: str) -> tuple[pd.DataFrame, str]:
    """Columns `host`, and `warm` and `cold` if there are such, with their ends; and their unit."""

    def with_ends(name: str) -> np.ndarray:
        return cases.reindex(columns=[name + end for end in ENDS]).to_numpy(float, na_value=np.nan)

    found = {"host": with_ends(y)}
    if f"device_{y}" in cases and not np.isnan(with_ends("cold_seconds")).all():
        warm, cold_seconds = with_ends(f"device_{y}"), with_ends("cold_seconds")
        amount = warm[:, :1] * with_ends("device_seconds")[:, :1]
        cold = cold_seconds if y == "seconds" else amount / cold_seconds[:, [0, 2, 1]]
        found |= {"warm": warm, "cold": cold}
    scale, label = 1.0, column_title(y)
    if unit_of(cases, y) == "seconds":
        scale, unit = time_unit(cases[y].median())
        label = f"{label}, {unit}"
    columns = [name + end for name in found for end in ENDS]
    figures = pd.DataFrame(scale * np.hstack(list(found.values())), columns=columns)
    return figures.assign(status=cases.status), label


def as_lines(
    cases: pd.DataFrame, figures: pd.DataFrame, x: str, others: list[str], y_label: str, alt: str
) -> Plot:
    has_cold = "cold" in figures
    figure, grid = panels(alt, 1, 1 + has_cold, sharey=True)
    host, device = grid[0, 0], grid[0, -1]
    lines = figures.assign(x=cases[x]).groupby(np.array(case_texts(cases, others)), sort=False)
    for number, (label, line) in enumerate(lines):
        curve(host, line, "x", "host", label, **numbered_mark(number))
        if has_cold:
            curve(device, line, "x", "warm", label, **numbered_mark(number))
            curve(device, line, "x", "cold", "", **numbered_mark(number), **COLD)
    if has_cold:
        host.set_title("by the host's clock, warm")
        device.set_title("by the device's clock")
        device.plot([], [], color=INK, marker="o", label="warm caches")
        device.plot([], [], color=INK, marker="o", label="cold caches", **COLD)
    for axes in grid[0]:
        x_axis(axes, cases, x, 8 // grid.size)
    if figures.host.min() > 0:
        log_scale(host.yaxis)
    host.set_ylabel(y_label)
    legend(figure)
    return figure


def x_axis(axes: Axes, cases: pd.DataFrame, x: str, most_ticks: int) -> None:
    if cases[x].min() > 0:
        log_x(axes, cases[x], partial(value_text, unit=unit_of(cases, x)), most_ticks)
    elif cases[x].dtype.kind in "iu":
        axes.locator_params("x", integer=True)
    axes.set_xlabel(x)


def as_bars(figures: pd.DataFrame, labels: list[str], y_label: str, alt: str) -> Plot:
    shown, has_cold = figures.head(MOST_BARS), "cold" in figures
    height = 1.2 + (0.42 if has_cold else 0.3) * len(shown)
    figure, grid = panels(alt, 1, 1 + has_cold, height, sharex=True, sharey=True)
    places = np.arange(len(shown))
    bars(grid[0, 0], places, shown, "host", color=BLUE)
    if has_cold:
        bars(grid[0, 1], places - 0.2, shown, "warm", height=0.4, color=BLUE, label="warm caches")
        bars(grid[0, 1], places + 0.2, shown, "cold", height=0.4, color=SKY, label="cold caches")
        grid[0, 0].set_title("by the host's clock, warm")
        grid[0, 1].set_title("by the device's clock")
        legend(figure)
    for axes in grid[0]:
        row_names(axes, [textwrap.fill(label, 44) for label in labels[:MOST_BARS]])
        axes.set_xlabel(y_label)
    if len(shown) < len(figures):
        figure.suptitle(f"the best {len(shown)} of {len(figures):,} cases", size="medium")
    return figure
