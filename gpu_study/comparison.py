"""Two runs case by case, and many runs side by side."""

import math
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .axes import Real
from .defaults import THRESHOLD
from .figures import Row
from .frames import Run, load, with_whole_numbers
from .store import FAILURES

RunLike = str | PathLike[str] | Run
Key = tuple[str, tuple[tuple[str, Any], ...]]

FALSE_ALARM = 0.05  # for the comparison as a whole
# The least and the most drift between steady runs. More is a real change that varies by case.
CPU_DRIFT, GPU_DRIFT = (0.05, 0.08), (0.005, 0.02)
TOO_WIDE_FOR_SAME = 1.5
OUTLIER_GAP = (0.1, 0.25)  # never an outlier below the first, and always above the second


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

    Example:
        gs.compare("results/before", "results/after").query("verdict == 'slower'")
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
    return with_whole_numbers(pd.DataFrame(rows, columns=["study", *axes, *figures]), axes)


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


def side_by_side(paths: Iterable[RunLike]) -> pd.DataFrame:
    """One row per run and study: its time relative to the median of like devices.

    `relative_time` is the geometric mean over the cases, and `outlier` needs three like runs.

    Example:
        gs.side_by_side(gs.runs().path).query("outlier")
    """
    rows = []
    for number, run in enumerate(map(load, paths), 1):  # one at a time: there may be hundreds
        who = (number, run.name, run.header["label"], run.device["name"], run.device["platform"])
        rows += [
            (
                *who,
                key[0],
                str(key),
                cost(row) if row["status"] == "ok" else None,
                row["status"] in FAILURES,
            )
            for key, row in keyed(run).items()
        ]
    whose = ["number", "run", "label", "device", "platform", "study"]
    cases = pd.DataFrame(rows, columns=[*whose, "case", "cost", "failed"])
    logs = np.log(cases.cost.astype(float))
    cases["gap"] = logs - logs.groupby([cases.device, cases.platform, cases.case]).transform(
        "median"
    )
    table = cases.groupby(whose, as_index=False).agg(
        gap=("gap", "mean"), cases=("gap", "count"), failed=("failed", "sum")
    )
    size = table.gap.abs()
    alike = size.groupby([table.device, table.platform, table.study])
    # 5.2 median deviations are the usual 3.5 standard deviations.
    bar = (5.2 * alike.transform("median")).clip(*np.log1p(OUTLIER_GAP))
    return table.assign(
        relative_time=np.exp(table.gap), outlier=(size > bar) & (alike.transform("count") >= 3)
    ).drop(columns="gap")
