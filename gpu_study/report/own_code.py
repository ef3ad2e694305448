"""A user's code enters the page only on request."""

from collections.abc import Iterator
from functools import cache

import pandas as pd

from ..store.frames import Run
from ..store.provenance import code_of
from .blocks import Block, Heading, Sentence
from .sources import as_code

SHORTEST_LINE = 8  # characters: a lone brace gives nothing away
LANGUAGES = {"study": "python", "module": "python", "kernel": "c"}


def own_code(run: Run) -> pd.DataFrame:
    code = code_of(run)
    return code[code.own].drop_duplicates(["kind", "name", "text"])


def code_blocks(run: Run) -> Iterator[Block]:
    """Each study's Python, kernels and build options."""
    code = own_code(run)
    for study in run.axes:
        pieces = code[code.study == study]
        if run.definition(study):
            continue
        yield Heading(f"The code of {study}")
        if pieces.empty and code.empty:
            yield Sentence("This run was stored without its code.")
        for piece in pieces[pieces.kind != "options"].itertuples():
            yield as_code(piece.text, LANGUAGES[piece.kind], f"{piece.kind} {piece.name}")
        options = pieces[(pieces.kind == "options") & (pieces.text != "")]
        if len(options):
            yield as_code("\n".join(options.name + ": " + options.text), "", "build options")


def withhold_code(run: Run) -> None:
    """An error quotes the line that caused it. Take such lines out of this run's details."""
    texts = own_code(run).query("kind != 'options'").text
    lines = {line.strip() for text in texts for line in text.splitlines()}
    longest_first = sorted((line for line in lines if len(line) >= SHORTEST_LINE), key=len)[::-1]

    @cache
    def withheld(detail: str) -> str:
        for line in longest_first:
            detail = detail.replace(line, "…")
        return detail

    for study in run.axes:
        if not run.definition(study):
            for row in run.rows[study]:
                row["detail"] = withheld(row["detail"])
