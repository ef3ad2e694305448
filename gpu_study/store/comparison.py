"""Two runs, case by case."""

import math
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..axes import Real
from ..definition import Row
from ..options import THRESHOLD
from .folder import FAILURES
from .frames import Run, load
from .units import with_units

RunLike = str | PathLike[str] | Run
Key = tuple[str, tuple[tuple[str, Any], ...]]

FALSE_ALARM = 0.05  # for the comparison as a whole
# The least and the most drift between steady runs. More is a real change that varies by case.
CPU_DRIFT, GPU_DRIFT = (0.05, 0.08), (0.005, 0.02)
TOO_WIDE_FOR_SAME = 1.5


def keyed(run: Run) -> dict[Key, Row]:
    return {
        (study, tuple((axis, row[axis]) for axis in sorted(run.axes[study]))): row
        for study, rows in run.rows.items()
        for row in rows
    }


def cost(row: Row) -> float:
    """Calibrated work takes the same time on any device, so compare the time per unit of it."""
    return row["seconds"] / (row.get("work") or 1)


def scatter(run: Run, row: Row) -> tuple[float, int]:
    """The variance of a case's log time as its rounds show it, and their number."""
    key = tuple(row[axis] for axis in run.axes[row["study"]])
    logs = np.sort(np.log(run.round_medians(row["study"], key)))
    if len(logs) < 2:
        return math.inf, 2
    if len(logs) >= 5:
        logs[-1] = logs[-2]  # a disturbance only slows, and one does not move the median
    return math.pi / 2 * logs.var(ddof=1) / len(logs), len(logs)


def spread(changes: list[float]) -> float:
    """How far cases wander between the runs: Rousseeuw's Qn, which real changes barely raise."""
    if len(changes) < 8:
        return 0.0
    some = np.array(changes[:: 1 + len(changes) // 300])
    gaps = np.abs(some[:, None] - some)[np.triu_indices(len(some), 1)]
    return 2.22 * float(np.quantile(gaps, 0.25))


def drift_of(
    changes: dict[Key, float],
    scatters: dict[Key, list[tuple[float, int]]],
    bounds: tuple[float, float],
) -> float:
    """One study's drift between the runs. Runs may differ as much as their own rounds do."""
    within = np.median(
        [math.sqrt(part * rounds) for key in changes for part, rounds in scatters[key]]
    )
    return min(max(spread([*changes.values()]), bounds[0]), max(bounds[1], 1.5 * float(within)))


def margin(scatters: list[tuple[float, int]], drift: float, cases: int) -> float:
    """Half the width of a log ratio's interval: Welch's, with Bonferroni's allowance."""
    variance = sum(part for part, _ in scatters) + drift**2
    if math.isinf(variance):
        return math.inf
    freedom = variance**2 / max(sum(part**2 / (rounds - 1) for part, rounds in scatters), 1e-30)
    return float(stdtrit(min(freedom, 1e6), 1 - FALSE_ALARM / 2 / cases)) * math.sqrt(variance)


def judged(change: float, width: float, threshold: float, noise: str) -> Row:
    bar = math.log1p(threshold)
    if abs(change) - width > bar:
        verdict = "unclear" if noise else "slower" if change > 0 else "faster"
    else:
        narrow = width < max(bar, math.log(TOO_WIDE_FOR_SAME))
        verdict = "same" if abs(change) <= bar and narrow else "unclear"
    low, high = (math.exp(min(change + side * width, 700)) for side in (-1, 1))
    return {
        "ratio": math.exp(change),
        "ratio_low": low,
        "ratio_high": high if math.isfinite(width) else math.inf,
        "verdict": verdict,
        "detail": noise if math.isfinite(width) else "one round gives no interval",
    }


def not_comparable(before: Row | None, after: Row | None, alike: bool) -> Row:
    if before and after and alike and (before["status"], after["status"]) == ("ok", "skipped"):
        return {"verdict": "broke", "detail": f"now skipped: {after['detail']}"}
    if after and after["status"] in FAILURES and not (before and before["status"] in FAILURES):
        return {"verdict": "broke", "detail": f"{after['status']}: {after['detail']}"}
    states = [row["status"] if row else "absent" for row in (before, after)]
    return {"verdict": "missing", "detail": "{} in the base run, {} in the new".format(*states)}


def compare(base: RunLike, new: RunLike, threshold: object = THRESHOLD) -> pd.DataFrame:
    """One row per case, with `ratio` (new time / base time), its interval and a `verdict`.

    A case is `slower` or `faster` only if its whole interval is beyond the threshold (0.03 or
    "3%"). Intervals allow for the number of cases and for drift between the runs.
    """
    runs = load(base), load(new)
    bar = read_threshold(threshold)
    before, after = map(keyed, runs)
    changes = {
        key: math.log(cost(after[key]) / cost(row))
        for key, row in before.items()
        if key in after and row["status"] == after[key]["status"] == "ok"
    }
    scatters = {
        key: [scatter(runs[0], before[key]), scatter(runs[1], after[key])] for key in changes
    }
    bounds = CPU_DRIFT if any(run.device["type"] == "cpu" for run in runs) else GPU_DRIFT
    drift = {
        study: drift_of({key: changes[key] for key in changes if key[0] == study}, scatters, bounds)
        for study in {study for study, _ in changes}
    }
    alike = all(runs[0].device[key] == runs[1].device[key] for key in ("name", "platform"))
    rows = []
    for key in before | after:
        old, now = before.get(key), after.get(key)
        if old and now and key in changes:
            width = margin(scatters[key], drift[key[0]], len(changes))
            slow_side = now if changes[key] > 0 else old
            noise = "other load disturbed this case" if "load" in slow_side["noise"] else ""
            outcome = judged(changes[key], width, bar, noise)
        else:
            outcome = not_comparable(old, now, alike)
        times = {
            "base_seconds": (old or {}).get("seconds"),
            "new_seconds": (now or {}).get("seconds"),
        }
        rows.append({"study": key[0], **dict(key[1]), **times, **outcome})
    axes = list(
        dict.fromkeys(axis for run in runs for names in run.axes.values() for axis in names)
    )
    figures = "base_seconds new_seconds ratio ratio_low ratio_high verdict detail".split()
    units = {study: run.units(study) for run in runs for study in run.axes}
    return with_units(pd.DataFrame(rows, columns=["study", *axes, *figures]), units, axes)


def read_threshold(typed: object) -> float:
    number, percent, _ = str(typed).partition("%")
    if percent:
        return Real(0, 1000).one("threshold in percent", number) / 100
    return Real(0, 1).one("threshold (a fraction such as 0.05, or 5%)", number)


def machine_facts(run: Run) -> dict[str, Any]:
    header = run.header
    settings = {key: header["settings"][key] for key in ("profile", "rounds")}
    device = {key: value for key, value in run.device.items() if key != "tree"}
    return {"label": header["label"], **device, **header["versions"], **header["env"], **settings}


def differences(base: RunLike, new: RunLike) -> pd.DataFrame:
    """What differed between the two machines and their settings."""
    old, now = (machine_facts(load(run)) for run in (base, new))
    rows = {
        key: [str(facts.get(key, "not set")) for facts in (old, now)]
        for key in old | now
        if old.get(key) != now.get(key)
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["base", "new"])
