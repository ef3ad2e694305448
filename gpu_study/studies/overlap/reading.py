"""Whether kernels and copies overlap."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import best, largest, reading_of
from ...report.text import joined, times

__all__ = ["overlap"]


@reading_of("overlap", "Overlap")
def overlap(cases: pd.DataFrame) -> str:
    """Whether kernels and copies overlap at the largest size."""
    rows = largest(cases, "size")
    top, size = best(rows, "speedup"), size_text(rows["size"].iloc[0])
    if (rows.verdict == "serial").all():
        return (
            f"Copies of {size} gain nothing from running beside a kernel or each other (at most "
            f"{times(top.speedup)})."
        )
    what = joined(top.commands.split("+"))
    return (
        f"With copies of {size}, {what} issued together are {times(top.speedup)} as fast as in "
        f"sequence, of a possible {times(top.speedup_limit)}."
    )
