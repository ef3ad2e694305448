"""Readings of the vadd and gemm studies."""

import pandas as pd

from ..axes import size_text
from ..display import Sentence
from ..tables import Data, duration, measured, number, with_interval
from .wording import best, joined, largest, reading_of, times

PEERS = {"clblast": "CLBlast", "numpy": "numpy on the host"}
PRODUCTS_PER_FP32 = 3  # the tensor kernel splits each operand in two


def link_floor(cases: pd.DataFrame) -> pd.Series:
    """By size, the time of the two pinned uploads: no method that copies can be quicker."""
    pinned = cases[(cases.method == "pinned") & (cases.status == "ok")]
    return pinned.set_index("size").reindex(columns=["upload_seconds"]).upload_seconds.sort_index()


def ceilings(data: Data) -> dict[str, float]:
    """GB/s of memory, and fp32 GFLOP/s of each unit."""
    return {
        case.unit: case.gb_per_s
        if case.unit == "memory"
        else case.gflop_per_s / (PRODUCTS_PER_FP32 if case.unit == "tensor" else 1)
        for case in measured(data, "peak").itertuples()
    }


@reading_of("vadd", "Vector add")
def vadd(cases: pd.DataFrame) -> str:
    """The quickest way from host to host at the largest size.

    Example:
        gs.findings.vadd(run)
    """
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
    """The link's rates at the largest size, and how near the quick methods come to them.

    Example:
        gs.findings.transfers(run)
    """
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


@reading_of("gemm", "Matrix multiply")
def gemm(cases: pd.DataFrame) -> str:
    """The best kernel, against the naive one and the peers.

    Example:
        gs.findings.gemm(run)
    """
    ours = cases[~cases.kernel.isin(list(PEERS))]
    top = best(ours if len(ours) else cases, "gflop_per_s")
    rates = cases[cases.n == top.n].set_index("kernel").gflop_per_s.drop(top.kernel)
    others = [
        f"{times(top.gflop_per_s / rates[kernel])} the rate of {name}"
        for kernel, name in {"naive": "the naive kernel", **PEERS}.items()
        if kernel in rates
    ]
    text = (
        f"Matrix multiply reaches {number(top.gflop_per_s)} GFLOP/s at n = {top.n} with the "
        f"{top.kernel} kernel"
    )
    return f"{text}: {joined(others)}." if others else f"{text}."


@reading_of("gemm")
def gemm_table(cases: pd.DataFrame) -> pd.DataFrame:
    """Each kernel's rate, times and error, at the n where the best rate is highest.

    Example:
        gs.findings.gemm_table(run)
    """
    rows = cases[cases.n == best(cases, "gflop_per_s").n]
    more = rows.reindex(columns=["device_seconds", "total_seconds", "mechanism"])
    return pd.DataFrame(
        {
            "kernel": rows.kernel,
            "n": rows.n.astype(str),
            "GFLOP/s": with_interval(rows, "gflop_per_s"),
            "host's clock": rows.seconds.map(duration),
            "device's clock": more.device_seconds.map(duration, na_action="ignore"),
            "with transfers": more.total_seconds.map(duration, na_action="ignore"),
            "error": rows.error.map("{:.1e}".format),
            "tile": more.mechanism,
        }
    )


def roofline(data: Data) -> Sentence | None:
    """How near the tuned kernels come to their units' ceilings.

    Example:
        gs.findings.roofline(gs.run("gemm", "peak"))
    """
    roofs, cases = ceilings(data), measured(data, "gemm")
    rates = cases.groupby("kernel").gflop_per_s.max() if len(cases) else {}
    units = {"blocked": ("fp32", "fp32 units"), "tensor": ("tensor", "tensor cores")}
    parts = [
        f"The {kernel} kernel reaches {rates[kernel] / roofs[unit]:.0%} of what the {name} can do."
        for kernel, (unit, name) in units.items()
        if kernel in rates and unit in roofs
    ]
    return Sentence(" ".join(parts)) if parts else None
