"""Many runs side by side."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .comparison import RunLike, cost, keyed
from .folder import FAILURES
from .frames import load

OUTLIER_GAP = (0.1, 0.25)  # never an outlier below the first, and always above the second


def side_by_side(paths: Iterable[RunLike]) -> pd.DataFrame:
    """One row per run and study: its time relative to the median of like devices.

    `relative_time` is the geometric mean over the cases, and `outlier` needs three like runs.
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
