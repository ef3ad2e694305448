"""How fast pipes are, and what limits them."""

from statistics import geometric_mean

import pandas as pd

from ...axes import size_text
from ...reading.cases import best, largest, reading_of
from ...report.text import duration, joined, number, times

__all__ = ["limits", "native", "pipes", "regimes", "reservations"]

CACHED = 1.1  # times the rate at the largest size
BEYOND_CACHE = 2**26  # the least size that is taken to show the memory's own rate


def paired(cases: pd.DataFrame) -> pd.DataFrame:
    """The portable cases that have a native twin, with the ratio of their rates as `gain`."""
    ok = cases[cases.status == "ok"]
    portable, native = (ok[ok.transport == name] for name in ("portable", "native"))
    both = portable.merge(native, on=["mode", "dtype", "size"], suffixes=("", "_native"))
    return both.assign(
        gain=both.seconds_native / both.seconds,
        gain_low=both.seconds_low_native / both.seconds_high,
        gain_high=both.seconds_high_native / both.seconds_low,
    )


def bounds(cases: pd.DataFrame) -> pd.DataFrame:
    """Each pipe case with what limits it, judged by the plain copy that was timed beside it."""
    pipes = cases[cases.transport != "buffer"]
    if pipes.empty:
        return pipes.assign(bound="")
    copy = pipes.groupby("size").copy_seconds.median()
    rate = copy.index / copy
    launch = copy.min() if copy.index.min() <= 2**13 else 0  # a tiny copy is all launch
    curves = [pipes.transport, pipes["mode"], pipes.dtype]
    last_launch_bound = (
        pipes["size"].where(pipes.seconds < 2 * launch, 0).groupby(curves).transform("max")
    )

    def bound(case: pd.Series) -> str:
        if case["size"] <= last_launch_bound[case.name]:
            return "launch"
        if case.of_copy < 0.75:
            return "atomics"
        if copy.index.max() < BEYOND_CACHE:
            return "bandwidth"
        is_cached = (rate[rate.index >= case["size"]] > CACHED * rate.iloc[-1]).any()
        return "cache" if is_cached or case["size"] < BEYOND_CACHE // 2 else "memory"

    return pipes.assign(bound=pipes.apply(bound, axis=1))


@reading_of("pipes", "Pipe bandwidth")
def pipes(cases: pd.DataFrame) -> str:
    """The best rate through a pipe at the largest size, against the plain copy."""
    through = cases[cases.transport != "buffer"]
    rows = largest(through if len(through) else cases, "size")
    size = size_text(rows["size"].iloc[0])
    if through.empty:
        return f"A plain copy moves {size} at {number(rows.gb_per_s.median())} GB/s."
    top = best(rows, "gb_per_s")
    same = rows[(rows.transport == top.transport) & (rows["mode"] == top["mode"])]
    return (
        f"The {top.transport} pipe moves {size} at {number(same.gb_per_s.median())} GB/s in "
        f"{top['mode']} mode, {same.of_copy.median():.0%} of a plain copy."
    )


@reading_of("pipes")
def reservations(cases: pd.DataFrame) -> str | None:
    """What sharing a reservation gains over moving single packets."""
    portable = cases[cases.transport == "portable"]
    items = largest(portable[portable["mode"] == "item"], "size")
    if items.empty:
        return None
    item = items.iloc[0]
    others = portable[(portable["size"] == item["size"]) & (portable.dtype == item["dtype"])]
    gains = [
        f"{case.mode} {times(case.gb_per_s / item.gb_per_s)}"
        for case in others.itertuples()
        if case.mode != "item"
    ]
    text = (
        f"One {item['dtype']} at a time, the portable pipe moves {size_text(item['size'])} at "
        f"{number(item.gb_per_s)} GB/s."
    )
    return f"{text} Relative to that: {joined(gains)}." if gains else text


@reading_of("pipes")
def regimes(cases: pd.DataFrame) -> pd.DataFrame:
    """What limits each mode and packet type, from the smallest size to the largest."""

    def stretches(line: pd.DataFrame) -> str:
        line = line.sort_values("size")
        first, *later = line[line.bound != line.bound.shift()].itertuples()
        return ", ".join(
            [first.bound, *(f"{case.bound} from {size_text(case.size)}" for case in later)]
        )

    rows: dict[tuple[str, str], dict[str, str]] = {}
    for (transport, mode, dtype), line in bounds(cases).groupby(
        ["transport", "mode", "dtype"], sort=False
    ):
        rows.setdefault((transport, mode), {"pipe": transport, "mode": mode})[dtype] = stretches(
            line
        )
    return pd.DataFrame(list(rows.values()))


@reading_of("pipes")
def limits(cases: pd.DataFrame) -> str | None:
    """The plain copy's curve: the cost of a launch, its peak, and its rate at the largest size."""
    copies = cases[cases.transport == "buffer"].groupby("size")[["seconds", "gb_per_s"]].median()
    if len(copies) < 2:
        return None
    rate, peak = copies.gb_per_s, copies.gb_per_s.idxmax()
    text = (
        f"A plain copy of {size_text(rate.index[0])} takes {duration(copies.seconds.iloc[0])}. Its "
        f"rate peaks at {number(rate[peak])} GB/s, at {size_text(peak)}"
    )
    if rate[peak] < CACHED * rate.iloc[-1]:
        return f"{text}."
    return (
        f"{text}, and falls to {number(rate.iloc[-1])} GB/s at {size_text(rate.index[-1])}, as "
        "the data outgrows the cache."
    )


@reading_of("pipes")
def native(cases: pd.DataFrame) -> str | None:
    """The portable pipe against the native one, mode for mode."""
    both = paired(cases)
    large = both[both["size"] >= 2**18]  # below, both mostly wait for launches
    both = large if len(large) else both
    if both.empty:
        return None
    gains = both.groupby("mode", sort=False).gain.agg(geometric_mean)
    each = joined(f"{times(gain)} in {mode} mode" for mode, gain in gains.items())
    return (
        f"The portable pipe's rate, as a multiple of the native pipe's, is {each} (geometric "
        f"means, from {size_text(both['size'].min())} up)."
    )
