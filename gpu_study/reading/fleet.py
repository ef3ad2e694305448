"""Readings of many runs side by side. Each takes either frame of `gs.side_by_side`."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

import pandas as pd

from ..report.blocks import Table
from ..report.listing import Lines
from ..report.text import counted, joined, times, value_text
from ..store.collection import Runs, in_order
from ..store.fleet import LEAST_ALIKE, MOST_NAMED, has_peers, per_study, troubled
from ..store.units import unit_of
from .naming import cause, clocks_used
from .summary import headline

__all__ = ["each_device", "lineup", "outliers"]

MOST_STUDIES = 9  # as columns of a table that fits a laptop


def case_text(table: pd.DataFrame, study: str, case: tuple[tuple[str, Any], ...]) -> str:
    values = [f"{axis} {value_text(value, unit_of(table, axis, study))}" for axis, value in case]
    return study + f" ({', '.join(values)})" * bool(values)


def foremost(run: pd.DataFrame, column: str) -> list[tuple[float, str]]:
    """A case of each study that has one, then second ones, until there are enough to name."""
    by_study = [
        [(ratio, case_text(run, study, case)) for ratio, case in cases]
        for study, cases in zip(run.study, run[column], strict=True)
        if cases
    ]
    by_study.sort(reverse=True)
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_study)))
    return list(in_turn)[: max(MOST_NAMED, len(by_study))]


def troubles(run: pd.DataFrame) -> Iterator[str]:
    failed, slow, unfinished, disturbed = (
        int(run[column].sum()) for column in ("failed", "slow", "unfinished", "disturbed")
    )
    if failed:
        named = [text for _, text in foremost(run, "failures")]
        such_as = ", such as" if failed > len(named) else ":"
        why = cause(failed, run.why.dropna().iloc[0])
        yield f"{counted(failed, 'case')} failed{such_as} {joined(named)}. {why}"
    if slow:
        worst = sorted(foremost(run, "worst"), reverse=True)
        named = [f"{times(ratio)} the usual time in {text}" for ratio, text in worst[:1]]
        named += [f"{times(ratio)} in {text}" for ratio, text in worst[1:]]
        yield f"Slow in {counted(slow, 'case')}, taking {joined(named)}."
    for study in run[run.outlier & (run.slow == 0)].itertuples():
        if study.fast:
            yield f"Faster than usual in {counted(study.fast, 'case')} of {study.study}."
        else:
            yield f"It takes {times(study.relative_time)} the usual time across {study.study}."
    if unfinished:
        yield f"It is unfinished in {counted(unfinished, 'case')}."
    if disturbed:
        yield f"It was disturbed, and so not judged, in {counted(disturbed, 'case')}."


def worst_first(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Each run's rows: those that failed, then the slowest, then the others as they came."""

    def rank(run: pd.DataFrame) -> tuple[bool, bool, float, bool]:
        slowest = max((cases[0][0] for cases in run.worst if cases), default=1)
        return run.failed.any(), troubled(run).any(), slowest, run.outlier.any()

    return sorted((run for _, run in table.groupby("number")), key=rank, reverse=True)


def outliers(table: pd.DataFrame) -> Lines:
    """A line for each run that is slow, failed or unfinished, or otherwise stands out."""
    table = per_study(table)
    lines = []
    for run in worst_first(table):
        if found := " ".join(troubles(run)):
            first = run.iloc[0]
            lines.append(f"{first.card}: {found} This is run {first.number}, “{first.run}”.")
    runs = table.groupby("number").agg(held=("held", "any"), device=("device", "first"))
    named = table.number[table.outlier | troubled(table) | (table.disturbed > 0)]
    if usual := int(runs.held.drop(named).sum()):
        by_device = table.by_device.sum()
        clocks = clocks_used(by_device, table.cases.sum() - by_device)
        among = f"among like devices, case by case ({counted(usual, 'run')})"
        lines.append(f"No {'other ' * bool(lines)}run stands out {among}. {clocks}")
    if len(alone := runs.device[~runs.held].unique()):
        lines.append(
            f"It takes {LEAST_ALIKE} like runs of a case to name an outlier, so none is looked "
            f"for on {joined(alone)}."
        )
    return Lines.of(lines)


def cell(study: Any) -> str:
    words = ["failed"] * bool(study.failed) + ["cut off"] * bool(study.unfinished)
    if study.slow:
        return " ".join([f"▲\N{NO-BREAK SPACE}{study.worst[0][0]:.2f}", *words])
    if words or pd.isna(study.relative_time) or not study.has_peers:
        return " ".join(words) or "noise" * bool(study.disturbed)
    mark = "▼" if study.fast or study.relative_time < 1 else "▲"
    return f"{mark}\N{NO-BREAK SPACE}" * study.outlier + f"{study.relative_time:.2f}"


def lineup(table: pd.DataFrame) -> Table | None:
    """One row per run, with its relative time in each study. ▲ gives that of its worst case."""
    table = per_study(table)
    table = table.assign(has_peers=has_peers(table), marked=troubled(table))
    table["cell"] = list(map(cell, table.itertuples()))
    table = table[table.cell != ""]
    if table.empty:
        return None
    runs = pd.DataFrame([run.iloc[0] for run in worst_first(table)]).set_index("number")
    marks = table.groupby("study", sort=False).marked.sum()
    studies = marks.index[marks.rank(method="first", ascending=False) <= MOST_STUDIES]
    cells, marked = (
        table.pivot(index="number", columns="study", values=values).loc[runs.index, studies]
        for values in ("cell", "marked")
    )
    names = runs.label
    if runs.label.duplicated().any():
        names = names + " " + runs.address
    if len(runs[["device", "platform"]].drop_duplicates()) > 1:
        names = names + ", " + runs.device + " (" + runs.platform + ")"
    wide = pd.DataFrame({"run": runs.index, "node": names}).join(cells.fillna(""), rsuffix=" ")
    left_out = marks.index.difference(studies)
    title = f"With no room for {joined(left_out)}." if len(left_out) else ""
    return Table(wide, title, marked=marked.eq(True), fold=False)


def each_device(runs: Runs) -> Table | None:
    """Where the devices are unlike, what the newest run of each says in each study."""
    newest = {entry.card.kind: entry for entry in in_order(runs)}
    rows = []
    for (device, platform), entry in newest.items() if len(newest) > 1 else []:
        run = entry.load()
        for study in run.axes:
            if finding := headline(run, study):
                rows.append([study, f"{device} ({platform})", str(finding)])
    studies = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: studies.index(row[0]))
    frame = pd.DataFrame(rows, columns=["study", "device", "finding"])
    return Table(frame, fold=False) if rows else None
