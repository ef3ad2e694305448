"""The plot of `gs.history`."""

from datetime import timedelta
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from ..report.drawing import (
    GREY,
    INK,
    Plot,
    legend,
    log_scale,
    notice,
    numbered_mark,
    panels,
    styled,
)
from ..report.text import counted
from .naming import axes_in, case_names

__all__ = ["history"]

MOST_CARDS = 4
MOST_LINES = 6
MOST_MARKERS = 60
REST = "cases with no line: median, and nine in ten"


@styled()
def history(table: pd.DataFrame) -> Plot:
    """Time against the date, a panel per card. Cases that stepped together share a line.

    Of many cards, those with steps are shown. Filter the frame to see others, or single cases.
    """
    table = table[table.relative_time.notna()]
    if table.empty:
        return notice("Nothing to plot: no run has an undisturbed case.")
    ranks = table.groupby("card").agg(
        stands=("stands", "sum"), steps=("step", "count"), runs=("run", "nunique")
    )
    ranks = ranks[ranks.runs >= min(ranks.runs.max(), 2)]
    cards = ranks.sort_values(list(ranks), ascending=False).index[:MOST_CARDS]
    alt = "Each case's time against the date, relative to its first level, with its steps marked."
    figure, grid = panels(alt, len(cards), height=1.5 + 2.3 * len(cards), sharex=True)
    marks: dict[str, int] = {}
    for axes, card in zip(grid[:, 0], cards, strict=True):
        draw_card(axes, table[table.card == card], marks)
        axes.set_title(card, loc="left")
    if left_out := len(ranks) - len(cards):
        grid[-1, 0].set_xlabel(f"{counted(left_out, 'more card')} not shown")
    legend(figure, columns=2)
    return figure


def draw_card(axes: Axes, table: pd.DataFrame, marks: dict[str, int]) -> None:
    case = table.groupby(["study", *axes_in(table)], dropna=False, sort=False).ngroup()
    lines = lines_of(table, case)
    others = table[~case.isin([number for _, numbers in lines for number in numbers])]
    if len(others):
        draw_band(axes, others, 0.05, REST, color=GREY, marker="")
    for label, numbers in lines:
        rows = table[case.isin(numbers)]
        mark = numbered_mark(marks.setdefault(label, len(marks)))
        if rows.run.nunique() > MOST_MARKERS:
            mark["marker"] = ""
        draw_band(axes, rows, 0, label, markersize=3, **mark)
    for date in table.started[table.step.notna()].unique():
        axes.axvline(date, color=INK, linestyle=":", linewidth=0.8)
    runs = table.drop_duplicates("run")
    upgrades = runs.started[runs.driver != runs.driver.shift()].iloc[1:]
    if len(upgrades):
        at_foot: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(upgrades, [0] * len(upgrades), "^", color=INK, label="new driver", **at_foot)
    # Never so narrow that noise looks like a change.
    low, high = axes.dataLim.intervaly
    axes.set_ylim(min(low / 1.05, 0.88), max(high * 1.05, 1.25))
    log_scale(axes.yaxis)
    if high < 2.5 * low:
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set_ylabel("time / first level")
    if runs.started.nunique() == 1:
        day = timedelta(days=1)
        axes.set_xlim(runs.started.iloc[0] - day, runs.started.iloc[0] + day)
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def lines_of(table: pd.DataFrame, case: pd.Series) -> list[tuple[str, list[int]]]:
    """Each line's label and cases: one for each of a few cases, or else one for each step."""
    if case.nunique() <= MOST_LINES:
        firsts = table[~case.duplicated()]
        texts = zip(firsts.study, case_names(firsts), strict=True)
        labels = [": ".join(filter(None, parts)) for parts in texts]
        return [(label, [number]) for label, number in zip(labels, case.unique(), strict=True)]
    steps = table[table.step.notna()].sort_values("stands", ascending=False, kind="stable")
    steps = steps[~case[steps.index].duplicated()]
    lines = []
    for (_, is_slower), group in steps.groupby(["run", steps.step > 1], sort=False):
        way = "slower" if is_slower else "faster"
        label = f"{counted(len(group), 'case')} {way} from {group.started.iloc[0]:%Y-%m-%d}"
        lines.append((label, case[group.index].tolist()))
    return lines[:MOST_LINES]


def draw_band(axes: Axes, rows: pd.DataFrame, tail: float, label: str, **style: Any) -> None:
    """The cases' median in each run, within a band that leaves out a share at each end."""
    by_date = rows.groupby("started").relative_time
    low, middle, high = (by_date.quantile(share) for share in (tail, 0.5, 1 - tail))
    axes.fill_between(middle.index, low, high, color=style["color"], alpha=0.2, linewidth=0)
    axes.plot(middle.index, middle, label=label, **style)
