"""Readings of two runs against each other."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ..report.blocks import Sentence, Table
from ..report.listing import Download, Lines
from ..report.text import counted, with_interval
from ..store import differences as differing
from ..store.collection import RunLike, distinct_names, entry_of
from ..store.comparison import BY_THE_HOST, FAILED_IN_BOTH, FAILING, why_not_judged
from ..store.frames import load
from .naming import case_names, clocks_used, how_many, reason, which

__all__ = ["as_csv", "before_and_after", "changes", "comparison", "differences", "runs_compared"]

WORST_FIRST = ["broke", "slower", "faster", "unclear", "same", "unfinished", "missing"]
WORTH_A_LOOK = 1.5  # an unclear case is listed from this ratio, either way


def is_large_but_unclear(table: pd.DataFrame) -> pd.Series:
    is_large = (table.ratio >= WORTH_A_LOOK) | (table.ratio <= 1 / WORTH_A_LOOK)
    return is_large & table.verdict.isin(["unclear", "unfinished"])


def is_slower_by_host(table: pd.DataFrame) -> pd.Series:
    return table.detail.str.contains(BY_THE_HOST, regex=False) & table.ratio.notna()


def changed_cases(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a comparison that call for a look, the worst first."""
    is_dull = table.verdict.isin(["same", "unclear"])
    listed = table[~is_dull | is_large_but_unclear(table) | is_slower_by_host(table)]
    listed = listed.sort_values("ratio", key=lambda ratios: -np.log(ratios).abs(), kind="stable")
    changed = pd.concat(listed[listed.verdict == verdict] for verdict in WORST_FIRST)
    return changed[["verdict", "study"]].assign(
        case=case_names(changed),
        ratio=with_interval(changed, "ratio"),
        clock=changed.clock,
        detail=changed.detail.map(reason),
    )


def what_changed(table: pd.DataFrame) -> Iterator[str]:
    broke, slower, faster, unfinished = (
        table[table.verdict == verdict] for verdict in ("broke", "slower", "faster", "unfinished")
    )
    if len(broke):
        why = reason(broke.detail.iloc[0])
        yield f"{counted(len(broke), 'case')} broke: {which(broke)}. The first is {why}."
    if len(slower):
        yield f"{how_many(slower, 'is', 'are')} slower than in the base: {which(slower, 'ratio')}."
    if len(unfinished):
        lack = how_many(unfinished, "lacks", "lack")
        yield f"The new run is unfinished: {lack} some rounds or all. Resume it."
    if len(faster):
        yield f"{how_many(faster, 'is', 'are')} faster, and take {which(faster, 'ratio')}."
    large = table[is_large_but_unclear(table)]
    for cases, way in ((large[large.ratio > 1], "more"), (large[large.ratio < 1], "less")):
        if len(cases):
            took = f"{counted(len(cases), 'case')} took much {way} time"
            yield f"Too noisy to be sure, but {took}: {which(cases, 'ratio')}."
    if len(by_host := table[is_slower_by_host(table)]):
        are = how_many(by_host, "is", "are")
        yield f"{are} slower by the host's clock alone: {which(by_host)}."


def what_was_not_compared(table: pd.DataFrame) -> Iterator[str]:
    disturbed = table[table.clock.notna() & table.ratio.isna()]
    if len(disturbed):
        why = reason(disturbed.detail.iloc[0].split(";")[0])
        yield f"{how_many(disturbed, 'is', 'are')} not compared, being {why}: {which(disturbed)}."
    if len(failing := table[table.detail.str.startswith(FAILED_IN_BOTH)]):
        yield f"{counted(len(failing), 'case')} failed in both runs: {which(failing)}."
    missing = table[table.verdict == "missing"]
    if len(left_out := missing[missing.new_seconds.isna()]):
        yield f"The new run leaves out {counted(len(left_out), 'case')}: {which(left_out)}."
    if len(added := missing[missing.base_seconds.isna()]):
        why = "; ".join(added.detail.str.partition(",")[0].unique())
        yield f"Only the new run has figures for {counted(len(added), 'case')} ({why})."


def tally(table: pd.DataFrame) -> str:
    counts = table.verdict.value_counts()
    unmeasured = table[table.verdict == "unmeasured"]
    each = ", ".join(f"{counts[name]:,} {name}" for name in WORST_FIRST if name in counts)
    clocks = table.clock[table.ratio.notna()]
    parts = [
        each and f"Of {counted(len(table) - len(unmeasured), 'case')}: {each}.",
        f"{how_many(unmeasured, 'has', 'have')} no figure in either run." * bool(len(unmeasured)),
        clocks_used((clocks == "device").sum(), (clocks == "host").sum()),
    ]
    return " ".join(filter(None, parts))


def comparison(table: pd.DataFrame) -> Lines:
    """What a comparison comes to: what changed and by how much, and then what it could not tell."""
    lead = ""
    if not table.verdict.isin(FAILING).any():
        lead = (
            why_not_judged(table) or "No case is clearly slower than in the base, and none broke."
        )
    return Lines.of([lead, *what_changed(table), *what_was_not_compared(table), tally(table)])


def runs_compared(base: RunLike, new: RunLike) -> Lines:
    """Which run is the base and which the new one."""
    old, now = entries = [entry_of(base), entry_of(new)]
    sides = [
        f"{role} is {name}, of {entry.started:%Y-%m-%d %H:%M} UTC, "
        f"on {entry.card} with driver {entry.driver}."
        for role, name, entry in zip(
            ("The base", "The new run"), distinct_names(entries), entries, strict=True
        )
    ]
    if old.card.kind != now.card.kind:
        sides.append("These are unlike devices or runtimes, so neither is better or worse.")
    elif old.card == now.card and old.started > now.started:
        sides.append("The base is the later of the two.")
    return Lines.of([" ".join(sides)])


def before_and_after(tables: Mapping[tuple[RunLike, RunLike], pd.DataFrame]) -> Lines | None:
    """The findings of comparisons, by (base, new). Of several, a line for each that changed."""
    if len(tables) == 1:
        [(pair, table)] = tables.items()
        return Lines.of([*comparison(table).splitlines(), runs_compared(*pair)])
    lines = []
    worst_first = sorted(tables, key=lambda pair: not tables[pair].verdict.isin(FAILING).any())
    for pair in worst_first:
        if found := [*what_changed(tables[pair])] or why_not_judged(tables[pair]).splitlines():
            lines.append(f"{entry_of(pair[1]).card}: {' '.join(found)} {runs_compared(*pair)}")
    if steady := len(tables) - len(lines):
        lines.append(
            f"Against its earlier run, no case clearly changed on {counted(steady, 'card')}."
        )
    return Lines.of(lines) if lines else None


def changes(table: pd.DataFrame) -> Table | None:
    """The cases of a comparison that broke, changed or are missing."""
    changed = changed_cases(table)
    return Table(changed, "The cases that call for a look") if len(changed) else None


def differences(base: RunLike, new: RunLike) -> Table | Sentence:
    """What else differs between two runs: device, driver, versions, variables, code and work."""
    runs = load(base), load(new)
    rows = [[what, *sides] for what, sides in differing.differences(*runs).items()]
    unknown = (
        "" if all("code" in run.header for run in runs) else " A run does not record its code."
    )
    if not rows:
        return Sentence(f"Nothing else that both runs record differs.{unknown}")
    return Table(
        pd.DataFrame(rows, columns=["what", "base", "new"]), f"What else differs.{unknown}"
    )


def as_csv(table: pd.DataFrame, name: str) -> Download:
    """A link that downloads a whole frame."""
    return Download(table, name)
