"""The look that all plots share, and the marks that they are made of."""

import textwrap
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, cast

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from ..errors import StudyError
from ..reading.cases import Data, cases_of, why_empty
from ..store.folder import FAILURES
from .narrow import laid_out, narrow_svg
from .outputs import NARROW, NOTHING_TO_SHOW, in_report
from .text import number, value_text

P = ParamSpec("P")
STYLE = Path(__file__).with_name("plots.mplstyle")
WIDTH = 8.4
LEGEND_CHARACTERS = 130

# Okabe and Ito's colours, and two of Tol's. Markers differ too, for print.
BLUE, ORANGE, GREEN, RED, PINK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
SKY, WINE, INDIGO, GREY, INK = "#56b4e9", "#882255", "#332288", "#8a8a8a", "#222222"
MARKS = list(
    zip([BLUE, ORANGE, GREEN, RED, PINK, SKY, WINE, INDIGO, GREY], "osD^vP<>X", strict=True)
)
LIMIT: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.1, "marker": ""}


def styled() -> Any:
    """The shared style, as a context or a decorator."""
    return matplotlib.style.context(STYLE)


class Plot(Figure):
    """A figure that shows itself in a notebook, with a description, whatever the backend."""

    alt = ""
    narrow_columns = 1
    failed_lines: tuple[str, ...] = ()

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        if not self.axes:
            return {"text/plain": self.alt}, {NOTHING_TO_SHOW: True}
        with styled():
            data = {"image/png": b64encode(self.png()).decode(), "text/plain": self.alt}
            if in_report():
                data[NARROW] = narrow_svg(self, self.narrow_columns)
        width, height = (round(100 * inches) for inches in self.get_size_inches())
        return data, {"image/png": {"alt": self.alt, "width": width, "height": height}}

    def png(self) -> bytes:
        """With a palette, which takes a third of the bytes."""
        plain, small = BytesIO(), BytesIO()
        with laid_out(self):
            self.savefig(plain, format="png", pil_kwargs={"compress_level": 0})
        image = Image.open(plain).convert("RGB")
        image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            small, "png"
        )
        return small.getvalue()


def panels(
    alt: str,
    rows: int = 1,
    columns: int = 1,
    height: float = 3.9,
    narrow_columns: int = 1,
    **share: Any,
) -> tuple[Plot, Any]:
    """A grid of panels. On a phone they are laid out again, `narrow_columns` abreast."""
    figure = Plot(figsize=(WIDTH, height), layout="constrained")
    figure.alt, figure.narrow_columns = alt, narrow_columns
    return figure, figure.subplots(rows, columns, squeeze=False, **share)


def notice(text: str) -> Plot:
    figure = Plot(figsize=(WIDTH, 0.9))
    figure.alt = text
    figure.text(
        0.5, 0.5, textwrap.fill(text, 90), ha="center", va="center", color="#555", parse_math=False
    )
    return figure


class NothingToPlot(Exception):
    pass


def plot_of(
    study: str,
) -> Callable[[Callable[Concatenate[pd.DataFrame, P], Plot]], Callable[Concatenate[Data, P], Plot]]:
    """Hand a plot its study's cases, in the shared style. With none measured, say why instead."""

    def decorate(
        draw: Callable[Concatenate[pd.DataFrame, P], Plot],
    ) -> Callable[Concatenate[Data, P], Plot]:
        @wraps(draw)
        def plot(data: Data, /, *args: P.args, **options: P.kwargs) -> Plot:
            cases = cases_of(data, study)
            if cases.run.nunique() > 1:
                raise StudyError("This plot is of one run. Filter the frame, or use gs.compare.")
            try:
                ok(cases)
                with styled():
                    return draw(cases, *args, **options)
            except NothingToPlot:
                return notice(f"Nothing to plot: {why_empty(data, study)}.")

        return plot

    return decorate


def ok(cases: pd.DataFrame) -> pd.DataFrame:
    measured = cases[cases.status == "ok"]
    if measured.empty:
        raise NothingToPlot
    return measured


def numbered_mark(number: int) -> dict[str, Any]:
    color, marker = MARKS[number % len(MARKS)]
    return {"color": color, "marker": marker}


def marks_for(names: Sequence[str]) -> Callable[[object], dict[str, Any]]:
    """Gives each name its own colour and marker, in this order. Any other name is grey."""
    return lambda name: numbered_mark(names.index(name) if name in names else -1)


def curve(axes: Axes, cases: pd.DataFrame, x: str, y: str, label: str, **style: Any) -> None:
    """A line with its interval. A case with no figures is a gap. A line that failed is named."""
    cases = cases.sort_values(x)
    if cases[y].isna().all():
        if failures := "/".join(cases.status[cases.status.isin(FAILURES)].unique()):
            cast(Plot, axes.figure).failed_lines += (f"{label} ({failures})",) if label else ()
        return
    xs, ys = cases[x].to_numpy(float), cases[y].to_numpy(float)
    axes.plot(xs, ys, label=label, **style)
    if f"{y}_low" in cases:
        low, high = (cases[f"{y}_{end}"].to_numpy(float) for end in ("low", "high"))
        axes.vlines(xs, low, high, color=style["color"], linewidth=1.2, alpha=0.7)


def log_x(
    axes: Axes, values: Iterable[float], text: Callable[[Any], str] = value_text, most: int = 8
) -> None:
    ticks = sorted(set(values))
    axes.set_xscale("log", base=2)
    gap = (ticks[-1] / ticks[0]) ** (1 / most) * 0.999
    kept = [ticks[-1]]
    for tick in reversed(ticks[:-1]):
        if kept[-1] / tick >= gap:
            kept.append(tick)
    axes.set_xticks(kept, [text(tick) for tick in kept])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xmargin(0.05 if most > 4 else 0.11)  # room for the end labels of narrow panels
    if len(ticks) == 1:
        axes.set_xlim(ticks[0] / 2, ticks[0] * 2)


def log_scale(axis: Any) -> None:
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 4, 6, 8)
    axis.set_major_locator(LogLocator(subs=steps, numticks=20))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(NullLocator())


def legend(figure: Plot, columns: int = 4) -> None:
    """One legend for all panels: what was drawn, the dashed limits last, and what failed."""
    drawn = [line for axes in figure.axes for line in axes.lines if has_points(line)]
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            if stands_for_something(handle, drawn):
                entries[label] = handle

    def is_limit(label: str) -> bool:
        return isinstance(entries[label], Line2D) and entries[label].get_linestyle() in ("--", "-.")

    labels = sorted(entries, key=is_limit)
    failed = ", ".join(dict.fromkeys(figure.failed_lines))
    fitting = LEGEND_CHARACTERS // (max(map(len, labels), default=0) + 6)
    if labels or failed:
        figure.legend(
            [entries[label] for label in labels],
            labels,
            loc="outside lower center",
            ncols=max(min(columns, fitting), 1),
            title=textwrap.fill(failed and f"Failed: {failed}", 100),
        )


def has_points(line: Line2D) -> bool:
    return bool(np.isfinite(line.get_xydata()).all(axis=1).any())


def stands_for_something(handle: object, drawn: list[Line2D]) -> bool:
    """An empty line may be the key to others that are drawn like it."""
    if isinstance(handle, BarContainer):
        return any(np.isfinite(bar.get_width() * bar.get_height()) for bar in handle)
    if not isinstance(handle, Line2D) or has_points(handle):
        return True

    def look(line: Line2D) -> object:
        if handle.get_linestyle() != "None":
            return line.get_linestyle()
        return line.get_marker(), line.get_markerfacecolor()

    return look(handle) in map(look, drawn)


def bars(axes: Axes, places: Any, cases: pd.DataFrame, y: str, **style: Any) -> None:
    """Horizontal bars with intervals and values. A case without figures shows its status."""
    values, low, high = (cases[name].to_numpy(float) for name in (y, f"{y}_low", f"{y}_high"))
    axes.barh(places, values, **style)
    axes.hlines(places, low, high, color=INK, linewidth=1)
    for place, value, end, status in zip(places, values, high, cases.status, strict=True):
        if status != "ok":
            label_beside(axes, status, (0, place), color=GREY)
        elif np.isfinite(value):
            label_beside(axes, number(value), (np.fmax(value, end), place), color=INK)


def label_beside(
    axes: Axes, text: str, where: tuple[float, float], gap: float = 4, **style: Any
) -> None:
    axes.annotate(text, where, (gap, 0), textcoords="offset points", va="center", size=8.5, **style)


def row_names(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
    axes.set_xmargin(0.16)
