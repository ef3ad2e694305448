"""What streaming gains."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import best, largest, reading_of
from ...report.blocks import Table
from ...report.text import times
from ..shared.failures import dependable

__all__ = ["streaming", "streaming_table"]


@reading_of("streaming", "Streaming", every_case=True)
def streaming(cases: pd.DataFrame) -> str:
    """The best capacity for streaming the largest size, of those that failed at no size."""
    top = best(largest(dependable(cases, "capacity"), "size"), "speedup")
    text = (
        f"A producer and a consumer that stream {size_text(top['size'])} through a pipe of "
        f"{size_text(top.capacity)} are {times(top.speedup)} as fast as one after the other, of a "
        f"possible {times(top.speedup_limit)}."
    )
    if top.speedup_high < 1:
        return f"{text} That is a loss: run them in turn."
    return text if top.speedup_low > 1 else f"{text} That is no clear difference."


@reading_of("streaming")
def streaming_table(cases: pd.DataFrame) -> Table:
    """Each capacity's rate and gain at the largest size."""
    figures = [name + end for name in ("gb_per_s", "speedup") for end in ("", "_low", "_high")]
    return Table(largest(cases, "size")[["size", "capacity", *figures]], "Streaming")
