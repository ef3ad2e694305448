"""The quickest way to add, and the link's rates."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import largest, reading_of
from ...report.text import duration, joined, number, times
from ..gemm.reading import PEERS

__all__ = ["transfers", "vadd"]


def link_floor(cases: pd.DataFrame) -> pd.Series:
    """By size, the time of the two pinned uploads: no method that copies can be quicker."""
    pinned = cases[(cases.method == "pinned") & (cases.status == "ok")]
    return pinned.set_index("size").reindex(columns=["upload_seconds"]).upload_seconds.sort_index()


@reading_of("vadd", "Vector add")
def vadd(cases: pd.DataFrame) -> str:
    """The quickest way from host to host at the largest size."""
    rows = largest(cases, "size")
    seconds = rows.set_index("method").seconds
    size = size_text(rows["size"].iloc[0])
    ways = seconds.drop(["numpy", "resident"], errors="ignore")
    if ways.empty:
        return (
            f"Adding two vectors of {size} takes "
            f"{joined(f'{duration(time)} ({name})' for name, time in seconds.items())}."
        )
    top = ways.idxmin()
    names = {"pageable": "plain pageable copies", "numpy": PEERS["numpy"]}
    others = [
        f"{duration(seconds[way])} with {name}"
        for way, name in names.items()
        if way in seconds and way != top
    ]
    text = (
        f"Adding two vectors of {size}, host to host, takes {duration(ways[top])} with the {top} "
        "method"
    )
    return f"{text}, against {joined(others)}." if others else f"{text}."


@reading_of("vadd")
def transfers(cases: pd.DataFrame) -> str:
    """The link's rates at the largest size, and how near the quick methods come to them."""
    rows = largest(cases, "size").set_index("method")
    parts = [
        f"{method.capitalize()} memory uploads at {number(rows.upload_gb_per_s[method])} GB/s and "
        f"downloads at {number(rows.download_gb_per_s[method])} GB/s."
        for method in rows.index.intersection(["pageable", "pinned"])
    ]
    overlapped = rows.index.intersection(["pipelined", "mapped"])
    if "pinned" in rows.index and len(overlapped):
        floor = rows.upload_seconds["pinned"]
        ways = joined(f"{way} takes {times(rows.seconds[way] / floor)}" for way in overlapped)
        parts.append(f"Against the time of the pinned uploads alone, {ways}.")
    return " ".join(parts)
