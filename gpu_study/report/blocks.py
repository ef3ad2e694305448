"""Text, code and tables that show in a notebook and in the report, and always stay text."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from .text import column_texts

MOST_ROWS = 200
UNBROKEN = 26  # characters: a number with its interval stays on one line
PLAIN = "tex2jax_ignore mathjax_ignore"  # else JupyterLab reads $...$ as mathematics


class Sentence(str):
    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<p class="reading {PLAIN}">{escape(self)}</p>'


class Code(Sentence):
    def _repr_html_(self) -> str:
        return f"<pre><code>{escape(self)}</code></pre>"


def cell(text: str) -> str:
    whole = ' class="whole"' if len(text) <= UNBROKEN else ""
    return f"<td{whole}>{escape(text)}</td>"


@dataclass(repr=False)
class Table:
    frame: pd.DataFrame

    def worded(self) -> pd.DataFrame:
        shown = self.frame.head(MOST_ROWS)
        return pd.DataFrame({name: column_texts(shown, name) for name in shown})

    def __repr__(self) -> str:
        return self.worded().to_string(index=False) if len(self.frame) else ""

    def __html__(self) -> str:
        if self.frame.empty:
            return ""
        head = "".join(f"<th>{escape(str(name).replace('_', ' '))}</th>" for name in self.frame)
        body = "".join(
            "<tr>" + "".join(map(cell, row)) + "</tr>"
            for row in self.worded().itertuples(index=False)
        )
        more = len(self.frame) - MOST_ROWS
        note = f"<p>{more:,} more rows are not shown.</p>" if more > 0 else ""
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="table {PLAIN}">{table}</div>{note}'

    _repr_html_ = __html__
