"""The best kernel, against the others and the peers."""

import pandas as pd

from ...reading.cases import best, reading_of
from ...report.text import duration, joined, number, times, with_interval

__all__ = ["gemm", "gemm_table"]

PEERS = {"clblast": "CLBlast", "numpy": "numpy on the host"}


@reading_of("gemm", "Matrix multiply")
def gemm(cases: pd.DataFrame) -> str:
    """The best kernel, against the naive one and the peers."""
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
    """Each kernel's rate, times and error, at the n where the best rate is highest."""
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
