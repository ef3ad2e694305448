"""How fast pipes are, and what limits them."""

import pandas as pd

from ...axes import size_text
from ...reading.cases import best, largest, reading_of
from ...report.blocks import Table
from ...report.text import duration, joined, number, times, with_interval
from ...store.folder import FAILURES
from ..shared.failures import dependable
from .clocks import HOST_ONLY, clock_name, has_device_clock, on_leading_clock, paired, with_figures

__all__ = [
    "cost_of_order",
    "limits",
    "native",
    "pipe_host_rates",
    "pipe_rates",
    "pipes",
    "pipes_table",
    "regimes",
    "reservations",
]

CACHED = 1.1  # times the rate at the largest size
BEYOND_CACHE = 2**26  # the least size that is taken to show the memory's own rate
TINY = 2**13  # a copy of this size is all launch
NEAR_COPY = 0.75
HOST_BOUND = 1.25  # times the device's time


def rate_text(case: pd.Series, cases: pd.DataFrame) -> str:
    """A case's rate by the leading clock, with the host's beside it."""
    text = f"{number(case.gb_per_s)} GB/s by {clock_name(cases)}"
    if has_device_clock(cases):
        text += f" ({number(case.host_gb_per_s)} by the host's)"
    return text


def share_text(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}"


def gain_text(case: pd.Series) -> str:
    """A ratio of rates, with a word where it is no gain."""
    if case.gain_high < 1:
        return f"{times(case.gain)} (a loss)"
    return times(case.gain) if case.gain_low > 1 else f"{times(case.gain)} (no clear difference)"


@reading_of("pipes", "Pipe bandwidth", every_case=True)
def pipes(cases: pd.DataFrame) -> str:
    """The best rate through a pipe at the largest size, against the plain copy."""
    cases = on_leading_clock(cases)
    through = dependable(cases[cases.transport != "buffer"], "transport", "mode")
    if through.empty:
        copy = best(largest(cases[cases.status == "ok"], "size"), "gb_per_s")
        return f"A plain copy moves {size_text(copy['size'])} at {rate_text(copy, cases)}."
    top = best(largest(through, "size"), "gb_per_s")
    text = (
        f"In {top['mode']} mode, the {top.transport} pipe moves {size_text(top['size'])} of "
        f"{top['dtype']} at {rate_text(top, cases)}"
    )
    return f"{text}, {share_text(top.of_copy)} of a plain copy." if top.of_copy > 0 else f"{text}."


@reading_of("pipes")
def reservations(cases: pd.DataFrame) -> str | None:
    """What sharing a reservation gains over moving single packets."""
    cases = with_figures(cases)
    portable = cases[cases.transport == "portable"]
    items = portable[portable["mode"] == "item"]
    if items.empty:
        return None
    items = items[items.dtype == items.dtype.iloc[0]]  # the smallest packets
    beside = portable.merge(items[["dtype", "size"]])
    item, *others = (case for _, case in fullest_size(beside).iterrows())
    text = (
        f"One {item['dtype']} at a time, the portable pipe moves {size_text(item['size'])} at "
        f"{rate_text(item, cases)}."
    )
    gains = [f"{case['mode']} {times(case.gb_per_s / item.gb_per_s)}" for case in others]
    return f"{text} Relative to that: {joined(gains)}." if gains else text


def fullest_size(cases: pd.DataFrame) -> pd.DataFrame:
    """The cases of the largest of the sizes that have the most."""
    counts = cases.groupby("size")["size"].transform("count")
    return largest(cases[counts == counts.max()], "size")


@reading_of("pipes")
def cost_of_order(cases: pd.DataFrame) -> str | None:
    """The unordered pipe against the ordered one, for single packets where those were measured."""
    both = paired(on_leading_clock(cases), "unordered", "portable")
    if both.empty:
        return None
    mode = both["mode"].iloc[0]
    first, *others = (case for _, case in largest(both[both["mode"] == mode], "size").iterrows())
    text = (
        f"In {mode} mode, the unordered pipe moves {size_text(first['size'])} of {first['dtype']} "
        f"at {number(first.gb_per_s)} GB/s and the ordered one at {number(first.gb_per_s_other)}, "
        f"by {clock_name(cases)}: {gain_text(first)}."
    )
    gains = [f"{gain_text(case)} for {case['dtype']}" for case in others]
    return f"{text} It is {joined(gains)}." if gains else text


@reading_of("pipes")
def native(cases: pd.DataFrame) -> str | None:
    """The portable pipe against the native one: its worst case and its best, at one size."""
    both = paired(on_leading_clock(cases), "portable", "native")
    if both.empty:
        return None
    both = fullest_size(both).sort_values("gain")
    ends = both.iloc[[0, -1]] if len(both) > 1 else both
    gains = [
        f"{gain_text(case)} for {case['dtype']} in {case['mode']} mode"
        for _, case in ends.iterrows()
    ]
    verb = "ranges from" if len(both) > 1 else "is"
    return (
        f"At {size_text(both['size'].iloc[0])}, the portable pipe's rate as a multiple of the "
        f"native pipe's {verb} {' to '.join(gains)}."
    )


@reading_of("pipes")
def limits(cases: pd.DataFrame) -> str | None:
    """The plain copy's curve: the cost of a launch, its peak, and its rate at the largest size."""
    cases = with_figures(cases)
    copies = cases[cases.transport == "buffer"].drop_duplicates("size").sort_values("size")
    if len(copies) < 2:
        return None
    first, last, peak = copies.iloc[0], copies.iloc[-1], best(copies, "gb_per_s")
    text = f"A plain copy of {size_text(first['size'])} takes {duration(first.seconds)}"
    if has_device_clock(cases):
        text += f" by the device's clock, and {duration(first.host_seconds)} by the host's"
    text += f". Its rate peaks at {number(peak.gb_per_s)} GB/s, at {size_text(peak['size'])}"
    if peak.gb_per_s < CACHED * last.gb_per_s:
        return f"{text}."
    return (
        f"{text}, and falls to {number(last.gb_per_s)} GB/s at {size_text(last['size'])}, as the "
        "data outgrows the cache."
    )


def bounds(pipes: pd.DataFrame) -> pd.Series:
    """What limits each case, judged by the plain copy that was timed beside it."""
    copy = pipes.groupby("size").copy_seconds.median()
    rate = copy.index / copy
    # Even the least pass waits for its two reservations, which a copy does not.
    least_pass = min(pipes.seconds.min(), 1.5 * copy.min())
    launch = least_pass if copy.index.min() <= TINY else 0
    curves = [pipes.transport, pipes["mode"], pipes.dtype]
    sizes_near_launch = pipes["size"].where(pipes.seconds < 2 * launch, 0)
    last_launch_bound = sizes_near_launch.groupby(curves).transform("max")
    # A pass reads and writes its size, so data as large as the cache is twice too much for it.
    cache = pipes.reindex(columns=["last_cache"]).last_cache.fillna(0).max()
    shows_memory = copy.index.max() >= max(BEYOND_CACHE, cache)

    def bound(case: pd.Series) -> str:
        if case["size"] <= last_launch_bound[case.name]:
            return "launch"
        if case.of_copy < NEAR_COPY:
            return "atomics"
        if not shows_memory:
            return "bandwidth"
        is_cached = (rate[rate.index >= case["size"]] > CACHED * rate.iloc[-1]).any()
        return "cache" if is_cached or case["size"] < BEYOND_CACHE // 2 else "memory"

    return pipes.apply(bound, axis=1)


def stretches(curve: pd.DataFrame) -> str:
    """Such as `launch, atomics from 256 KiB; host up to 1 MiB`."""
    first, *later = curve[curve.bound != curve.bound.shift()].itertuples()
    steps = [first.bound, *(f"{case.bound} from {size_text(case.size)}" for case in later)]
    host_bound = curve[curve.host_seconds > HOST_BOUND * curve.seconds]
    host = f"; host up to {size_text(host_bound['size'].max())}" if len(host_bound) else ""
    return ", ".join(steps) + host


@reading_of("pipes")
def regimes(cases: pd.DataFrame) -> pd.DataFrame | None:
    """What limits each mode and packet type, from the smallest size to the largest."""
    cases = with_figures(cases)
    pipes = cases[cases.copy_seconds.notna()]
    if pipes.empty:
        return None
    curves = pipes.assign(bound=bounds(pipes)).groupby(["transport", "mode", "dtype"], sort=False)
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for (transport, mode, dtype), curve in curves:
        row = rows.setdefault((transport, mode), {"pipe": transport, "mode": mode})
        row[dtype] = stretches(curve)
    return pd.DataFrame(list(rows.values()))


def by_packet_type(cases: pd.DataFrame, figure: str, title: str) -> Table:
    """A column for each packet type. A cell has a rate with its interval, or a status."""
    was_measured = cases.status.isin(["ok", HOST_ONLY]).groupby(
        [cases.transport, cases["mode"]], dropna=False
    )
    cases = cases[was_measured.transform("any") | cases.status.isin(FAILURES)]
    rates = pd.Series(with_interval(cases, figure), cases.index)
    cells = cases.assign(
        text=rates.where(cases[figure].notna(), cases.status), mode=cases["mode"].fillna("")
    )
    rows = [
        {
            "transport": transport,
            "mode": mode,
            "size": size_text(size),
            **dict(zip(row.dtype, row.text, strict=True)),
        }
        for (transport, mode), curves in cells.groupby(["transport", "mode"], sort=False)
        for size, row in curves.groupby("size")
    ]
    return Table(pd.DataFrame(rows), title)


@reading_of("pipes", every_case=True)
def pipes_table(cases: pd.DataFrame) -> Table:
    """Each pipe and mode at its largest size."""
    cases = on_leading_clock(cases)
    sizes = cases["size"].where(cases.status != "skipped")
    most = sizes.groupby([cases.transport, cases["mode"]], dropna=False).transform("max")
    title = f"GB/s at the largest sizes, by {clock_name(cases)}"
    return by_packet_type(cases[cases["size"] == most], "gb_per_s", title)


@reading_of("pipes", every_case=True)
def pipe_rates(cases: pd.DataFrame) -> Table:
    """Every rate by the leading clock, the 72 cells of AMD's pipe test among them."""
    return by_packet_type(on_leading_clock(cases), "gb_per_s", f"GB/s by {clock_name(cases)}")


@reading_of("pipes", every_case=True)
def pipe_host_rates(cases: pd.DataFrame) -> Table | None:
    """The same by the host's clock, where that does not lead."""
    if not has_device_clock(cases):
        return None
    return by_packet_type(on_leading_clock(cases), "host_gb_per_s", "GB/s by the host's clock")
