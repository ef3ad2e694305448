"""Many runs side by side, each case against the same case on like devices."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ..axes import choose
from .collection import Runs, card_names, distinct_names, find
from .comparison import CPU_DRIFT, GPU_DRIFT, spread
from .folder import FAILURES
from .outcomes import UNFINISHED
from .stack import DISTURBED, stack

LEAST_ALIKE = 3
FALSE_ALARM = 0.01  # for the fleet as a whole
LEAST_GAP = math.log(1.1)
STEADY_GAP = math.log(1.25)  # beyond it, a second cluster of steady runs is no longer the fleet
MOST_NAMED = 3
WHOSE = ["number", "run", "label", "device", "platform", "study"]


def side_by_side(paths: Runs, per: str = "study") -> pd.DataFrame:
    """One row per run and study, or with `per="case"` per run and case.

    `relative_time` is the time over the median of like devices; for a study, the geometric mean
    over its cases. `outlier` needs three like runs, and holds for a study if it does for any of
    its cases, or for their mean.
    """
    per = choose("per", per, ["study", "case"])
    entries = find(paths)
    stacked = stack(entries)
    rows = stacked.rows
    kinds = pd.factorize(pd.Series([entry.card.kind for entry in entries]))[0][rows.run]
    peers = rows.groupby([kinds, rows.case]).ngroup()
    on_cpu = np.array([entry.is_cpu for entry in entries])[rows.run]
    drift = np.where(on_cpu, CPU_DRIFT[0], GPU_DRIFT[0])
    by_host, by_device = (
        against_peers(stacked.clocks[clock], peers, drift).assign(clock=clock)
        for clock in ("host", "device")
    )
    enough = by_device.alike >= by_host.alike.clip(upper=LEAST_ALIKE)
    figures = by_device.where(by_device.seconds.notna() & enough, by_host)

    is_loaded = figures.loaded & figures.outlier & (figures.relative_time > 1)
    rows.loc[is_loaded, ["status", "detail"]] = DISTURBED, "other load"
    figures.loc[is_loaded, ["relative_time", "outlier"]] = np.nan, False
    most_run_it = by_host.seconds.notna().groupby(peers).transform("mean") > 0.5
    of_runs = pd.DataFrame(
        {
            "number": range(1, len(entries) + 1),
            "run": distinct_names(entries),
            "label": [entry.card.label for entry in entries],
            "device": [entry.card.device for entry in entries],
            "platform": [entry.card.platform for entry in entries],
            "card": card_names(entries),
            "address": [entry.card.address for entry in entries],
        }
    )
    cases = stacked.tidy(
        of_runs,
        clock=figures.clock.where(figures.seconds.notna()),
        **figures[["seconds", "relative_time", "limit", "outlier"]],
        failed=rows.status.isin(FAILURES) | ((rows.status == "skipped") & most_run_it),
    )
    return cases if per == "case" else per_study(cases)


def against_peers(times: pd.DataFrame, peers: pd.Series, drift: np.ndarray) -> pd.DataFrame:
    """Each time over its peers' median, and the `limit` from which that ratio stands out."""
    gaps = times.cost - times.cost.groupby(peers).transform("median")
    alike = gaps.groupby(peers).transform("count")
    scatter = times.scatter.groupby(peers).transform("median")
    # A few runs say little of their own spread, and may differ more than their rounds do.
    noise = np.fmax(scatter * (1 + 3 / np.sqrt(alike)), np.fmax(times.wander, drift))
    bars = bars_for(gaps, peers, noise)
    # A disturbance slows some rounds. A slow card is slow in its quickest round too.
    is_slow = (gaps > bars) & (gaps - times.lead > bars / 2)
    is_fast = gaps < -bars
    return pd.DataFrame(
        {
            "seconds": times.seconds,
            "relative_time": np.exp(gaps),
            "limit": np.exp(bars).where(alike >= LEAST_ALIKE),
            "outlier": (is_slow | is_fast) & (alike >= LEAST_ALIKE),
            "alike": alike,
            "loaded": times.loaded > 0,
        }
    )


def bars_for(gaps: pd.Series, peers: pd.Series, noise: pd.Series) -> pd.Series:
    """The gap that a healthy run does not reach, however many runs and cases there are."""
    level = 1 - FALSE_ALARM / 2 / max(gaps.count(), 1)
    allowance = float(ndtri(level))

    def usual_reach(group: pd.Series) -> float:
        known = group.dropna().to_numpy()
        if len(known) < LEAST_ALIKE:
            return 0.0
        # The ninth decile sees a heavy tail. Qn tells one from a batch of slow nodes.
        tail = float(np.quantile(np.abs(known), 0.9, method="lower")) / 1.645
        freedom = max(0.6 * len(known), 6)  # what that decile makes of the runs
        return min(stdtrit(freedom, level) * tail, max(STEADY_GAP, 3 * allowance * spread(known)))

    usual = gaps.groupby(peers).transform(usual_reach)
    return np.fmax(usual, allowance * noise).clip(lower=LEAST_GAP)


def per_study(cases: pd.DataFrame) -> pd.DataFrame:
    """The rows of each run and study as one. `worst` has its slowest cases, with their ratios."""
    if "status" not in cases:
        return cases
    is_slow = cases.outlier & (cases.relative_time > 1)
    parts = cases.assign(
        gap=np.log(cases.relative_time),
        bar=np.log(cases.limit),
        slow=is_slow,
        fast=cases.outlier & ~is_slow,
        unfinished=cases.status == UNFINISHED,
        disturbed=cases.status == DISTURBED,
        by_device=cases.clock == "device",
        why=(cases.status + ": " + cases.detail).where(cases.failed),
    )
    counted = ("slow", "fast", "unfinished", "disturbed", "by_device")
    table = parts.groupby(WHOSE, as_index=False, sort=False).agg(
        cases=("gap", "count"),
        failed=("failed", "sum"),
        gap=("gap", "mean"),
        bar=("bar", "median"),
        card=("card", "first"),
        address=("address", "first"),
        **{name: (name, "sum") for name in counted},
        why=("why", "first"),
    )
    table.insert(8, "relative_time", np.exp(table.gap))
    table.insert(9, "outlier", (table.slow + table.fast > 0) | mean_stands_out(table))
    worst, failed = named(cases[is_slow]), named(cases[cases.failed])
    studies = list(zip(table.number, table.study, strict=True))
    table["worst"] = [worst.get(study, ()) for study in studies]
    table["failures"] = [failed.get(study, ()) for study in studies]
    table["held"] = table.bar.notna()  # against enough like runs
    table.attrs = cases.attrs
    return table.drop(columns=["gap", "bar"])


def troubled(table: pd.DataFrame) -> pd.Series:
    """Which rows of `per_study` fail a gate: the slow, the failed and the unfinished."""
    slow_in_the_mean = table.outlier & (table.fast == 0) & (table.relative_time > 1)
    return (table.slow + table.failed + table.unfinished > 0) | slow_in_the_mean


def has_peers(table: pd.DataFrame) -> pd.Series:
    """Which rows of `per_study` are relative to more than themselves."""
    return table.groupby(["device", "platform", "study"]).number.transform("size") > 1


def mean_stands_out(table: pd.DataFrame) -> pd.Series:
    """A small gap in many noisy cases shows in their mean."""
    peers = table.groupby(["device", "platform", "study"]).ngroup()
    bars = bars_for(table.gap.where(table.bar.notna()), peers, pd.Series(0.0, table.index))
    # Cases share much of their noise, so their mean is at most three times as sure as one.
    own = table.bar / np.sqrt(table.cases.clip(1, 9))
    return table.gap.abs() > np.maximum(bars, own)


NamedCase = tuple[float, tuple[tuple[str, object], ...]]


def named(cases: pd.DataFrame) -> dict[tuple[int, str], Sequence[NamedCase]]:
    """For each run and study, its few slowest cases: the ratio, and the values of the axes."""
    slowest = cases.sort_values("relative_time", ascending=False, kind="stable")
    found: dict[tuple[int, str], Sequence[NamedCase]] = {}
    for row in slowest.groupby(["number", "study"]).head(MOST_NAMED).to_dict("records"):
        axes = cases.attrs["units"][row["study"]]
        case = tuple((axis, row[axis]) for axis in axes if pd.notna(row[axis]))
        whose = row["number"], row["study"]
        found[whose] = (*found.get(whose, ()), (row["relative_time"], case))
    return found
