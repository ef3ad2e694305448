"""Two blocks for readings of several runs: findings by the line, and a whole frame to download."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

import pandas as pd

from ..store.frames import inert
from .blocks import Sentence
from .text import counted


class Lines(Sentence):
    """Sentences that each stand on a line."""

    @classmethod
    def of(cls, lines: Iterable[str]) -> "Lines":
        return cls("\n".join(" ".join(line.split()) for line in lines if line))

    def _repr_html_(self) -> str:
        return "".join(Sentence(line)._repr_html_() for line in self.splitlines())

    def markdown(self) -> str:
        return "\n".join(f"- {Sentence(line).markdown()}" for line in self.splitlines())


@dataclass(repr=False)
class Download:
    frame: pd.DataFrame
    name: str

    def __repr__(self) -> str:
        return f"{self.name} ({counted(len(self.frame), 'row')})"

    def _repr_html_(self) -> str:
        csv = self.frame.map(inert).to_csv(index=False, float_format="%.6g")
        address = f"data:text/csv;base64,{b64encode(csv.encode()).decode()}"
        link = f'<a download="{escape(self.name)}" href="{address}">{escape(self.name)}</a>'
        return f'<p class="screen">The whole table, {counted(len(self.frame), "row")}: {link}</p>'
