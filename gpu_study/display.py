"""Text, code and tables that show in a notebook and in the report, and always stay text."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from .tables import value_text

MOST_ROWS = 200
PLAIN = "tex2jax_ignore mathjax_ignore"  # else JupyterLab reads $...$ as mathematics


class Sentence(str):
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {
            "text/plain": str(self),
            "text/html": f'<p class="reading {PLAIN}">{escape(self)}</p>',
        }


class Code(str):
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": f"<pre><code>{escape(self)}</code></pre>"}


@dataclass(repr=False)
class Table:
    frame: pd.DataFrame

    def worded(self) -> pd.DataFrame:
        shown = self.frame.head(MOST_ROWS).astype(object)
        return pd.DataFrame(
            {name: [value_text(str(name), value) for value in shown[name]] for name in shown}
        )

    def __repr__(self) -> str:
        return self.worded().to_string(index=False) if len(self.frame) else ""

    def _repr_html_(self) -> str:
        if self.frame.empty:
            return ""
        head = "".join(f"<th>{escape(str(name).replace('_', ' '))}</th>" for name in self.frame)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in self.worded().itertuples(index=False)
        )
        more = len(self.frame) - MOST_ROWS
        note = f"<p>{more:,} more rows are not shown.</p>" if more > 0 else ""
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="table {PLAIN}">{table}</div>{note}'
