"""The report of several runs: a before and an after, a fleet, nights, or all of these."""

import os
from pathlib import Path
from typing import Any

from ..errors import StudyError
from ..store.collection import Entry, by_card, entry_of
from ..store.comparison import FAILING, compare, why_not_judged
from ..store.fleet import side_by_side, troubled
from ..store.history import alarms, history
from ..store.pairing import Pair, has_history, nodes_among, pairs_among
from . import build
from .contents import notebook_sources
from .text import counted

COMPARE, HISTORY = "06_compare.ipynb", "08_history.ipynb"
FINE, FAILED, NOT_JUDGED = 0, 1, 2


def render(
    entries: list[Entry], results: Path, base: str | None = None
) -> tuple[build.Report, int]:
    """The page for runs that are in order, and the exit status that those runs call for."""
    chosen = entry_of(base) if base else None
    pairs = pairs_among(entries, chosen)
    if chosen and not pairs:
        raise StudyError(
            f"--base {base} needs another run of {chosen.card.device} to be held against."
        )
    status = status_of(entries, pairs)  # first, so that a damaged run leaves no folder behind
    names = [HISTORY, COMPARE] if has_history(entries) else [COMPARE]
    sources = notebook_sources()
    folder = build.new_folder(results, "comparison")

    def from_folder(entry: Entry) -> str:
        return os.path.relpath(entry.path.resolve(), folder.resolve())

    parameters: dict[str, Any] = {"runs": list(map(from_folder, entries))}
    if chosen:
        parameters["base"] = from_folder(chosen)
    dates = dict.fromkeys(f"{entry.started:%Y-%m-%d}" for entry in (entries[0], entries[-1]))
    page = build.write(
        folder,
        {name: sources[name] for name in names},
        parameters,
        title=title_of(entries, pairs),
        about=[" to ".join(dates)],
    )
    return page, status


def title_of(entries: list[Entry], pairs: list[Pair]) -> str:
    runs, cards = counted(len(entries), "run"), list(by_card(entries))
    if len(cards) == 1 or (len(entries) == 2 and pairs):
        return f"{runs} of {cards[0].device}"
    return f"{runs} side by side"


def status_of(entries: list[Entry], pairs: list[Pair]) -> int:
    tables = [compare(old.load(), now.load()) for old, now in pairs]
    fleet = side_by_side(entry.run for entry in nodes_among(entries))
    if troubled(fleet).any() or any(table.verdict.isin(FAILING).any() for table in tables):
        return FAILED
    if has_history(entries) and len(alarms(history(entry.run for entry in entries))):
        return FAILED
    is_judged = fleet.held.any() or not tables or not all(map(why_not_judged, tables))
    return FINE if is_judged and fleet.cases.any() else NOT_JUDGED
