"""The best kernel, against the others and the peers."""

import pandas as pd

from ...reading.cases import best, reading_of
from ...report.text import duration, joined, number, times, with_interval
from ..shared.failures import never_failed

__all__ = ["gemm", "gemm_table"]

PEERS = {"clblast": "CLBlast", "numpy": "numpy on the host"}


def rungs(cases: pd.DataFrame) -> pd.DataFrame:
    """The measured cases of the kernels on the ladder: no peer, and no sustained rate."""
    return cases[(cases.status == "ok") & ~cases.kernel.isin([*PEERS, "sustained"])]


def leading_case(cases: pd.DataFrame) -> pd.Series:
    """The fastest of our kernels that never failed, or else of whatever has a figure."""
    choices = (rungs(never_failed(cases, "kernel")), rungs(cases), cases[cases.status == "ok"])
    return best(next(choice for choice in choices if len(choice)), "gflop_per_s")


@reading_of("gemm", "Matrix multiply", every_case=True)
def gemm(cases: pd.DataFrame) -> str:
    """The best kernel, against the naive one and the peers, and the rate that it holds."""
    ok = cases[cases.status == "ok"]
    top = leading_case(cases)
    beside = ok[ok.n == top.n]
    rates = dict(zip(beside.kernel, beside.gflop_per_s, strict=True))
    sentences = [against_others(top, rates) if len(rungs(cases)) else peers_alone(top.n, rates)]
    if len(held := ok[ok.kernel == "sustained"]):
        sentences.append(sustained(best(held, "n"), ok))
    return " ".join(filter(None, sentences))


def against_others(top: pd.Series, rates: dict[str, float]) -> str:
    others = [
        f"{times(top.gflop_per_s / rates[kernel])} the rate of {name}"
        for kernel, name in {"naive": "the naive kernel", **PEERS}.items()
        if kernel in rates and kernel != top.kernel
    ]
    text = (
        f"Matrix multiply reaches {number(top.gflop_per_s)} GFLOP/s at n = {top.n} with the "
        f"{top.kernel} kernel"
    )
    return f"{text}: {joined(others)}." if others else f"{text}."


def peers_alone(n: int, rates: dict[str, float]) -> str:
    parts = [
        f"{name} reaches {number(rates[peer])} GFLOP/s"
        for peer, name in PEERS.items()
        if peer in rates
    ]
    if not parts:
        return ""
    return f"No matrix multiply kernel of the ladder has a figure. At n = {n}, {joined(parts)}."


def sustained(held: pd.Series, ok: pd.DataFrame) -> str:
    text = (
        f"Run for seconds with no pause, the {held.sustains} kernel holds "
        f"{number(held.gflop_per_s)} GFLOP/s at n = {held.n}"
    )
    burst = ok.gflop_per_s[(ok.kernel == held.sustains) & (ok.n == held.n)]
    if burst.empty:
        return f"{text}."
    return f"{text}, {held.gflop_per_s / burst.iloc[0]:.0%} of its rate in short bursts."


def kernel_names(cases: pd.DataFrame) -> list[str]:
    """What to call each row in a table or a plot."""
    names = {"numpy": "numpy (host)"}
    held = cases.reindex(columns=["sustains"]).sustains.dropna().unique()
    if len(held) == 1:
        names["sustained"] = f"{held[0]}, sustained"
    return [names.get(kernel, kernel) for kernel in cases.kernel]


@reading_of("gemm", every_case=True)
def gemm_table(cases: pd.DataFrame) -> pd.DataFrame:
    """Each kernel's rate, times and error, at the n where the best rate is highest."""
    rows = cases[(cases.n == leading_case(cases).n) & (cases.status != "skipped")]
    more = rows.reindex(columns=["device_seconds", "total_seconds", "error", "mechanism"])
    rates = zip(with_interval(rows, "gflop_per_s"), rows.status, strict=True)
    table = pd.DataFrame(
        {
            "kernel": kernel_names(rows),
            "n": rows.n.astype(str),
            "GFLOP/s": [rate or status for rate, status in rates],
            "host's clock": rows.seconds.map(duration, na_action="ignore"),
            "device's clock": more.device_seconds.map(duration, na_action="ignore"),
            "with transfers": more.total_seconds.map(duration, na_action="ignore"),
            "error": more.error.map("{:.1e}".format, na_action="ignore"),
            "tile": more.mechanism,
        }
    )
    return table.dropna(axis="columns", how="all")
