"""Readings of a run as a whole, and of runs against each other."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .. import comparison as comparing
from ..display import Sentence, Table
from ..frames import Run
from ..tables import WORTH_A_LOOK, changed_cases, device_facts
from .wording import counted, joined, times

SIGNS = {"load": "other load", "drift": "drift", "timer": "an implausible timer"}


def device(info: Mapping[str, Any]) -> Table:
    """A device's properties and capabilities.

    Example:
        gs.findings.device(run.device)
    """
    return Table(device_facts(info))


def noise(run: Run) -> Sentence:
    """Whether the run was disturbed.

    Example:
        gs.findings.noise(run)
    """
    signs = run.cases.noise.dropna().astype(str)
    seen = [
        f"{name} in {count}"
        for sign, name in SIGNS.items()
        if (count := signs.str.contains(sign).sum())
    ]
    if not seen:
        return Sentence("No case shows other load, drift or an implausible timer.")
    return Sentence(f"Of {counted(len(signs), 'measured case')}, the run saw {joined(seen)}.")


def comparison(table: pd.DataFrame) -> Sentence:
    """What a comparison comes to.

    Example:
        gs.findings.comparison(gs.compare(base, new))
    """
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
    """The cases of a comparison that broke, changed or are missing.

    Example:
        gs.findings.changes(gs.compare(base, new))
    """
    changed = changed_cases(table)
    return Table(changed) if len(changed) else None


def differences(base: comparing.RunLike, new: comparing.RunLike) -> Table | Sentence:
    """What differed between the two machines.

    Example:
        gs.findings.differences(base, new)
    """
    table = comparing.differences(base, new).reset_index(names="what")
    return (
        Table(table)
        if len(table)
        else Sentence("Device, driver, versions and settings are the same.")
    )


def lineup(table: pd.DataFrame) -> Table:
    """One row per run, with its relative time in each study.

    Example:
        gs.findings.lineup(gs.side_by_side(gs.runs().path))
    """
    who = ["number", "label", "device", "platform"]
    wide = table.pivot(index=who, columns="study", values="relative_time")[table.study.unique()]
    return Table(
        wide.assign(failed=table.groupby(who).failed.sum())
        .reset_index()
        .rename(columns={"number": "run"})
    )


def outliers(table: pd.DataFrame) -> Sentence:
    """The runs that stand out among like devices.

    Example:
        gs.findings.outliers(gs.side_by_side(gs.runs().path))
    """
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
