"""Lays a finished figure out again for a phone: panels below each other, and text that wraps."""

import math
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import pairwise

import cloudpickle
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

WIDTH = 3.6  # inches; shown 358 px wide, a point is 1.38 px
LEAST_POINTS, MOST_POINTS = 7.5, 8.5
MARGIN = 0.08  # a browser's font may be wider
LINE = 0.145  # inches
CHARACTERS = 52  # in a line as wide as the figure
NAME_CHARACTERS = 19  # in the name of a row
TALLEST_CURVES = 1.9


def narrow_svg(wide: Figure, columns: int) -> str:
    """Takes a figure that has been drawn, and leaves it as it is."""
    figure = cloudpickle.loads(cloudpickle.dumps(wide))  # deepcopy leaves the two entangled
    shrink_text(figure)
    height = stack_panels(figure, columns) + wrap_legends(figure) + wrap_figure_labels(figure)
    figure.set_size_inches(WIDTH, height)
    figure.set_layout_engine("constrained", w_pad=MARGIN)
    svg = StringIO()
    with laid_out(figure):
        slanted = [axes for axes in figure.axes if slant_crowded_ticks(axes)]
        if slanted:
            figure.set_layout_engine("constrained", w_pad=MARGIN)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return compact(svg.getvalue())


def compact(svg: str) -> str:
    """Coordinates to two decimals, and no indentation."""
    return re.sub(r"(\d\.\d\d)\d+(?![^<>]*</text>)|\n\s*", lambda found: found[1] or " ", svg)


@contextmanager
def laid_out(figure: Figure) -> Iterator[None]:
    """Left to itself, savefig draws a figure twice: once only to lay it out."""
    engine = figure.get_layout_engine()
    if engine:
        engine.execute(figure)
    figure.set_layout_engine(None)
    try:
        yield
    finally:
        figure.set_layout_engine(engine)


def wrapped(text: str, characters: int) -> str:
    """Names such as `kernel+upload` and `multiple_queue_events` may break after their signs."""
    lines = []
    for line in text.split("\n"):
        breakable = re.sub(r"(?<=[_+])(?=\w)", "\0 ", line)
        lines += textwrap.wrap(breakable, characters + breakable.count("\0")) or [""]
    return "\n".join(lines).replace("\0 ", "").replace("\0", "")


def line_count(text: str) -> int:
    return len(text.splitlines())


def shrink_text(figure: Figure) -> None:
    for text in figure.findobj(Text):
        text.set_fontsize(min(max(0.8 * float(text.get_fontsize()), LEAST_POINTS), MOST_POINTS))
    for axes in figure.axes:
        axes.tick_params(labelsize=LEAST_POINTS)


def stack_panels(figure: Figure, columns: int) -> float:
    """Gives the height that the panels need. Twin axes share a place."""
    places: dict[object, list[Axes]] = {}
    for axes in figure.axes:
        if not axes.axison:
            axes.remove()
        elif place := axes.get_subplotspec():
            places.setdefault(place, []).append(axes)
    panels = [twins[0] for twins in places.values()]
    if not panels:
        return figure.get_figheight()
    columns = min(columns, len(panels))
    for axes in panels:
        label_alone(axes, panels)
    heights = [wrap_panel(axes, columns) for axes in panels]
    rows = [max(heights[first : first + columns]) for first in range(0, len(panels), columns)]
    grid = figure.add_gridspec(len(rows), columns, height_ratios=[inner for inner, _ in rows])
    for number, twins in enumerate(places.values()):
        for axes in twins:
            axes.set_subplotspec(grid[number])
    return sum(map(sum, rows))


def label_alone(axes: Axes, panels: list[Axes]) -> None:
    """Give a panel the ticks and labels that it took from its neighbours."""
    for name, shared in (("x", axes.get_shared_x_axes()), ("y", axes.get_shared_y_axes())):
        siblings = [other for other in panels if other is not axes and shared.joined(axes, other)]
        if siblings:
            axes.tick_params(name, **{"labelbottom" if name == "x" else "labelleft": True})  # type: ignore[arg-type]
            labels = [getattr(one, f"get_{name}label")() for one in (axes, *siblings)]
            axes.set(**{f"{name}label": next(filter(None, labels), "")})


def wrap_panel(axes: Axes, columns: int) -> tuple[float, float]:
    """Wraps a panel's text. Gives the height of the panel, and of the text above and below it."""
    height = axes.get_position().height * axes.get_figure(root=True).get_figheight()  # type: ignore[union-attr]
    characters = CHARACTERS // columns - 8
    if axes.yaxis_inverted():  # named rows
        names = [wrapped(label.get_text(), NAME_CHARACTERS) for label in axes.get_yticklabels()]
        axes.set_yticks(axes.get_yticks(), names)
        height = max(height, len(names) * (LINE * max(map(line_count, names), default=1) + 0.03))
        characters -= (
            max((len(line) for name in names for line in name.split("\n")), default=0) // 2
        )
    else:
        height = min(height, TALLEST_CURVES)
    axes.yaxis.label.set_text(wrapped(axes.get_ylabel(), int(height / 0.065)))
    texts = [child for child in axes.get_children() if isinstance(child, Text)]
    titles = [text for text in texts if text not in axes.texts]
    around = [*titles, axes.xaxis.label]
    for text in around:
        text.set_text(wrapped(text.get_text(), characters))
    lines = sum(line_count(text.get_text()) for text in around)
    return height, 0.4 + LINE * lines


def wrap_legends(figure: Figure) -> float:
    height = 0.0
    for old in list(figure.legends):
        labels = [wrapped(text.get_text(), CHARACTERS - 6) for text in old.get_texts()]
        title = wrapped(old.get_title().get_text(), CHARACTERS)
        columns = max((CHARACTERS + 8) // (max(map(len, labels), default=0) + 6), 1)
        old.remove()
        figure.legend(
            list(filter(None, old.legend_handles)),
            labels,
            loc="outside lower center",
            ncols=columns,
            fontsize=LEAST_POINTS,
            title=title,
            title_fontsize=LEAST_POINTS,
            columnspacing=1,
        )
        lines = math.ceil(sum(map(line_count, labels)) / columns) + line_count(title)
        height += 0.1 + 1.15 * LINE * lines
    return height


def wrap_figure_labels(figure: Figure) -> float:
    for text in figure.texts:
        text.set_text(wrapped(text.get_text(), CHARACTERS))
    level = [text for text in figure.texts if not text.get_rotation()]
    return sum(0.1 + LINE * line_count(text.get_text()) for text in level)


def slant_crowded_ticks(axes: Axes) -> bool:
    low, high = sorted(axes.get_xlim())
    shown = [label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]
    boxes = sorted((label.get_window_extent() for label in shown), key=lambda box: box.x0)
    is_crowded = any(left.x1 + 3 > right.x0 for left, right in pairwise(boxes))
    if is_crowded:
        for label in axes.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
    return is_crowded
