"""The quickest way to add, the link's rates, and what the caches add."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import largest, reading_of
from ...report.text import duration, joined, number, times, with_interval
from ..gemm.reading import PEERS
from ..shared.failures import never_failed

__all__ = ["transfers", "vadd", "vadd_caches", "vadd_table"]

COPYING = ["pageable", "pinned"]
OVERLAPPING = ["pipelined", "mapped"]
KERNEL_RATES = {
    "gb_per_s": "host's clock",
    "device_gb_per_s": "device's clock",
    "cold_gb_per_s": "cold",
}


def link_floor(cases: pd.DataFrame) -> pd.Series:
    """By size, the time of the two pinned uploads: no method that copies can be quicker."""
    pinned = cases[(cases.method == "pinned") & (cases.status == "ok")]
    return pinned.set_index("size").reindex(columns=["upload_seconds"]).upload_seconds.sort_index()


@reading_of("vadd", "Vector add", every_case=True)
def vadd(cases: pd.DataFrame) -> str:
    """The quickest way from host to host that never failed, at its largest size."""
    ok = cases[cases.status == "ok"]
    through_the_device = cases[cases.method.isin([*COPYING, *OVERLAPPING])]
    ways = never_failed(through_the_device, "method")
    if ways.empty:
        return each_alone(largest(ok, "size"))
    ways = largest(ways, "size")
    top = ways.loc[ways.seconds.idxmin()]
    beside = ok[(ok["size"] == top["size"]) & (ok.method != top.method)]
    seconds = dict(zip(beside.method, beside.seconds, strict=True))
    others = [
        f"{duration(seconds[method])} with {name}"
        for method, name in {"pageable": "plain pageable copies", "numpy": PEERS["numpy"]}.items()
        if method in seconds
    ]
    text = (
        f"Adding two vectors of {size_text(top['size'])}, host to host, takes "
        f"{duration(top.seconds)} with the {top.method} method"
    )
    return f"{text}, against {joined(others)}." if others else f"{text}."


def each_alone(rows: pd.DataFrame) -> str:
    names = {"numpy": PEERS["numpy"], "resident": "the data already on the device"}
    parts = [
        f"{duration(seconds)} with {names.get(method, f'the {method} method')}"
        for method, seconds in zip(rows.method, rows.seconds, strict=True)
    ]
    return f"Adding two vectors of {size_text(rows['size'].iloc[0])} takes {joined(parts)}."


@reading_of("vadd", every_case=True)
def vadd_table(cases: pd.DataFrame) -> pd.DataFrame:
    """Each method's time and rate at the largest size."""
    size = cases["size"][cases.status == "ok"].max()
    rows = cases[(cases["size"] == size) & (cases.status != "skipped")]
    seconds = zip(with_interval(rows, "seconds"), rows.status, strict=True)
    return pd.DataFrame(
        {
            "method": rows.method,
            "size": size_text(size),
            "time": [time or status for time, status in seconds],
            "GB/s": with_interval(rows, "gb_per_s"),
        }
    )


@reading_of("vadd")
def vadd_caches(cases: pd.DataFrame) -> pd.DataFrame:
    """GB/s of the kernel alone: by each clock with its data warm, and with the caches emptied."""
    rows = cases[cases.method == "resident"].sort_values("size")
    rates = {
        f"GB/s, {name}": with_interval(rows, column)
        for column, name in KERNEL_RATES.items()
        if column in rows and rows[column].notna().any()
    }
    return pd.DataFrame({"size": [size_text(size) for size in rows["size"]], **rates})


@reading_of("vadd")
def transfers(cases: pd.DataFrame) -> str | None:
    """The link's rates at the largest size, and how near the quick methods come to them."""
    size = cases["size"][cases.method.isin(COPYING)].max()
    if pd.isna(size):
        return None
    rows = {row.method: row for _, row in cases[cases["size"] == size].iterrows()}
    rates = [
        f"{method} memory uploads at {number(rows[method].upload_gb_per_s)} GB/s and "
        f"downloads at {number(rows[method].download_gb_per_s)} GB/s"
        for method in COPYING
        if method in rows
    ]
    text = f"At {size_text(size)}, {'; '.join(rates)}."
    overlapping = [method for method in OVERLAPPING if method in rows]
    if "pinned" not in rows or not overlapping:
        return text
    floor = rows["pinned"].upload_seconds
    ways = joined(f"{way} takes {times(rows[way].seconds / floor)}" for way in overlapping)
    return f"{text} Against the time of the pinned uploads alone, {ways}."
