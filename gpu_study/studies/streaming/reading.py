"""What streaming gains."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import best, largest, reading_of
from ...report.text import times

__all__ = ["streaming"]


@reading_of("streaming", "Streaming")
def streaming(cases: pd.DataFrame) -> str:
    """The best capacity for streaming the largest size."""
    top = best(largest(cases, "size"), "speedup")
    clearly = "" if top.speedup_low > 1 else " That is no clear gain."
    return (
        f"A producer and a consumer that stream {size_text(top['size'])} through a pipe of "
        f"{size_text(top.capacity)} are {times(top.speedup)} as fast as one after the other, of a "
        f"possible {times(top.speedup_limit)}.{clearly}"
    )
