"""Readings of runs against each other."""

import pandas as pd

from ..report.blocks import Sentence, Table
from ..report.text import case_texts, counted, joined, times, with_interval
from ..store import comparison as comparing

__all__ = ["changes", "comparison", "differences", "lineup", "outliers"]

WORST_FIRST = ["broke", "slower", "unclear", "faster", "missing"]
WORTH_A_LOOK = 1.5  # an unclear case is listed from this ratio


def changed_cases(comparison: pd.DataFrame) -> pd.DataFrame:
    """The rows of a comparison that call for a look, the worst first."""
    axes = comparison.columns[1 : list(comparison).index("base_seconds")]
    worst_first = comparison.sort_values("ratio", ascending=False)
    unmeasured = worst_first.base_seconds.isna() & worst_first.new_seconds.isna()
    dull = (worst_first.verdict == "missing") & unmeasured
    dull |= (worst_first.verdict == "unclear") & (worst_first.ratio < WORTH_A_LOOK)
    changed = pd.concat(
        worst_first[(worst_first.verdict == verdict) & ~dull] for verdict in WORST_FIRST
    )
    return changed[["verdict", "study"]].assign(
        case=case_texts(changed, axes),
        ratio=with_interval(changed, "ratio"),
        detail=changed.detail,
    )


def comparison(table: pd.DataFrame) -> Sentence:
    """What a comparison comes to."""
    counts = table.verdict.value_counts()
    order = [
        name
        for name in ("broke", "slower", "faster", "same", "unclear", "missing")
        if name in counts
    ]
    if table.ratio.isna().all() and "broke" not in counts:
        return Sentence("The two runs have no measured case in common.")
    lead = (
        "something got worse" if {"broke", "slower"} & set(order) else "nothing got clearly worse"
    )
    each = joined(f"{counts[name]} {name}" for name in order)
    worst = table.ratio[table.verdict == "unclear"].max()
    doubt = f" Unclear cases took up to {times(worst)} as long." if worst >= WORTH_A_LOOK else ""
    return Sentence(
        f"From the first run to the last, {lead}. Of {counted(len(table), 'case')}: {each}.{doubt}"
    )


def changes(table: pd.DataFrame) -> Table | None:
    """The cases of a comparison that broke, changed or are missing."""
    changed = changed_cases(table)
    return Table(changed) if len(changed) else None


def differences(base: comparing.RunLike, new: comparing.RunLike) -> Table | Sentence:
    """What differed between the two machines."""
    table = comparing.differences(base, new).reset_index(names="what")
    return (
        Table(table)
        if len(table)
        else Sentence("Device, driver, versions and settings are the same.")
    )


def lineup(table: pd.DataFrame) -> Table:
    """One row per run, with its relative time in each study."""
    who = ["number", "label", "device", "platform"]
    wide = table.pivot(index=who, columns="study", values="relative_time")[table.study.unique()]
    return Table(
        wide.assign(failed=table.groupby(who).failed.sum())
        .reset_index()
        .rename(columns={"number": "run"})
    )


def outliers(table: pd.DataFrame) -> Sentence:
    """The runs that stand out among like devices."""
    odd = table[table.outlier].sort_values("relative_time", ascending=False)
    failed = table[table.failed > 0].label.unique()
    if len(odd):
        named = [
            f"run {run.number} ({run.label}) takes {times(run.relative_time)} the usual time "
            f"in {run.study}"
            for run in odd.head(10).itertuples()
        ]
        text = f"{counted(odd.number.nunique(), 'outlier')} among like devices: {joined(named)}."
    elif table.groupby(["device", "platform"]).number.nunique().ge(3).any():
        text = "No run stands out among like devices."
    else:
        text = "It takes three runs of like devices to name an outlier."
    return Sentence(text + f" Cases failed on {joined(failed[:10])}." if len(failed) else text)
