"""Whether kernels and copies overlap."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import best, largest, reading_of
from ...report.text import joined, times
from ...store.intervals import SERIAL_BELOW
from ..shared.advice import gain_text

__all__ = ["overlap"]


def commands_text(case: pd.Series) -> str:
    engine = "" if case.engine == "default" else f" (copying on a {case.engine} engine)"
    return joined(case.commands.split("+")) + engine


def outcome_text(case: pd.Series) -> str:
    text = f"{gain_text(case)} of a possible {times(case.speedup_limit)}"
    is_unsettled = case.speedup >= SERIAL_BELOW > case.speedup_low or case.rounds < 2
    return f"{text}, which the timings leave unclear" if is_unsettled else text


@reading_of("overlap", "Overlap")
def overlap(cases: pd.DataFrame) -> str:
    """What kernels and copies gain from overlap at the largest size: at best, and at worst."""
    rows = largest(cases, "size")
    top, worst = best(rows, "speedup"), rows.loc[rows.speedup.idxmin()]
    text = (
        f"With copies of {size_text(top['size'])}, issuing {commands_text(top)} together rather "
        f"than in sequence gives {outcome_text(top)}."
    )
    if len(rows) == 1:
        return text
    return (
        f"{text} That is the best; the worst is {commands_text(worst)}, at {outcome_text(worst)}."
    )
