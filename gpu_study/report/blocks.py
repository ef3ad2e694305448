"""Text, code and tables for a notebook, the page, a terminal and Markdown. They stay text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import chain

import pandas as pd

from .text import column_title, counted, worded

MOST_ROWS = 10_000  # as many as a study may have cases
UNFOLDED_ROWS, UNFOLDED_LINES = 16, 45
UNBROKEN = 22  # characters: a short value, and an interval, stay on one line
PHONE_CHARACTERS, LAPTOP_CHARACTERS = 48, 95
INTERVAL = re.compile(r"\([\d.,e-]+ to [\d.,e-]+\)")
WITH_EXPONENT = re.compile(r"-?[\d.]+e-\d+")
PLAIN = "tex2jax_ignore mathjax_ignore"  # else JupyterLab reads $...$ as mathematics


def markdown_text(text: str) -> str:
    """Nothing in it formats, links or mentions. An underscore within a word does none of these."""
    special = r"[\\`*\[\]<>|$~&#@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def folded(summary: str, content: str) -> str:
    """A browser's search opens it."""
    return f'<details class="fold"><summary>{escape(summary)}</summary>{content}</details>'


class Sentence(str):
    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<p class="reading {PLAIN}">{escape(self)}</p>'

    def markdown(self) -> str:
        return markdown_text(self)


class Heading(Sentence):
    def _repr_html_(self) -> str:
        return f'<h4 class="{PLAIN}">{escape(self)}</h4>'

    def markdown(self) -> str:
        return f"### {markdown_text(self)}"


class Code(Sentence):
    """Lines that stay as they are. With a `language`, they are coloured."""

    language = ""
    caption = ""  # with one, long code is folded under it

    def _repr_html_(self) -> str:
        shown = f"<pre><code>{self.coloured()}</code></pre>"
        lines = len(self.splitlines())
        if self.caption and lines > UNFOLDED_LINES:
            return folded(f"{self.caption} ({counted(lines, 'line')})", shown)
        return shown

    def coloured(self) -> str:
        if not self.language:
            return escape(self)
        from pygments import highlight
        from pygments.formatters import HtmlFormatter
        from pygments.lexers import get_lexer_by_name

        formatter = HtmlFormatter(nowrap=True, noclasses=True)
        return highlight(str(self), get_lexer_by_name(self.language), formatter).rstrip()

    def markdown(self) -> str:
        longest = max(map(len, re.findall("`+", self)), default=0)
        fence = "`" * max(3, longest + 1)
        return f"{fence}{self.language}\n{self}\n{fence}"


@dataclass(repr=False)
class Table:
    """A frame in readable units. Columns `x`, `x_low` and `x_high` show as one."""

    frame: pd.DataFrame
    title: str = ""
    marked: pd.DataFrame | None = None  # True for the cells that stand out; any of the columns
    fold: bool = True
    most_rows: int = MOST_ROWS

    def worded(self) -> pd.DataFrame:
        return worded(self.frame.head(self.most_rows))

    def marks(self) -> set[tuple[int, str]]:
        """The row's number and the column's title of each marked cell."""
        columns = self.marked.reindex(self.frame.index).items() if self.marked is not None else []
        return {
            (row, column_title(name))
            for name, column in columns
            for row, is_marked in enumerate(column.eq(True))
            if is_marked
        }

    def left_out(self) -> str:
        more = len(self.frame) - self.most_rows
        return f"Not shown: {counted(more, 'more row')}." if more > 0 else ""

    def __repr__(self) -> str:
        if self.frame.empty:
            return ""
        texts = self.worded()
        rows = [[" ".join(text.split()) for text in row] for row in [texts.columns, *texts.values]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(filter(None, [self.title, *lines, self.left_out()]))

    def markdown(self) -> str:
        if self.frame.empty:
            return ""
        texts = self.worded()
        rows = [texts.columns, ["---"] * texts.shape[1], *texts.values]
        table = "\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
        return "\n\n".join(filter(None, [markdown_text(self.title), table, self.left_out()]))

    def __html__(self) -> str:
        if self.frame.empty:
            return ""
        table = html_table(self.worded(), self.marks())
        if self.left_out():
            table += f"<p>{self.left_out()}</p>"
        if self.fold and len(self.frame) > UNFOLDED_ROWS:
            return folded(f"{self.title or 'Table'} ({counted(len(self.frame), 'row')})", table)
        return (
            f'<p class="caption {PLAIN}">{escape(self.title)}</p>{table}' if self.title else table
        )

    _repr_html_ = __html__


Block = Sentence | Table


def html_table(texts: pd.DataFrame, marks: set[tuple[int, str]]) -> str:
    """In one that a phone cannot hold, each cell carries its column's name, and rows wrap."""
    is_wide = least_characters(texts, str.split) > PHONE_CHARACTERS
    is_widest = least_characters(texts, unbroken_pieces) > LAPTOP_CHARACTERS
    kind = "table" + " wide" * is_wide + " widest" * is_widest

    def cell(row: int, name: str, text: str) -> str:
        if not text:
            return "<td></td>"
        named = f' data-name="{escape(name)}"' if is_wide else ""
        if "\n" in text:
            return f'<td class="lines"{named}>{escape(text)}</td>'
        content = " ".join(map(unbroken, parts_of(text)))
        return f"<td{named}>{f'<mark>{content}</mark>' if (row, name) in marks else content}</td>"

    head = "".join(f"<th>{escape(name)}</th>" for name in texts)
    body = "".join(
        f"<tr>{''.join(map(partial(cell, number), texts, row))}</tr>"
        for number, row in enumerate(texts.to_numpy())
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="{kind} {PLAIN}">{table}</div>'


def unbroken(text: str) -> str:
    if INTERVAL.fullmatch(text):
        return f"<small>{text}</small>"
    if WITH_EXPONENT.fullmatch(text):  # a browser would wrap it at its minus
        return f'<span class="number">{text}</span>'
    return f"<span>{escape(text)}</span>" if " " in text and len(text) <= UNBROKEN else escape(text)


def parts_of(text: str) -> list[str]:
    """A value, and what follows it in brackets."""
    return re.split(r" (?=\()", text)


def unbroken_pieces(text: str) -> list[str]:
    parts = ([part] if len(part) <= UNBROKEN else part.split() for part in parts_of(text))
    return list(chain(*parts))


def least_characters(texts: pd.DataFrame, pieces: Callable[[str], list[str]]) -> int:
    """A table's width with every cell wrapped into its pieces."""
    longest = [
        max(map(len, chain(str(name).split(), *map(pieces, column))), default=0)
        for name, column in texts.items()
    ]
    return sum(longest) + 2 * len(longest)
