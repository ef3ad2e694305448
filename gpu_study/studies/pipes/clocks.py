"""The frames that the sentences and plots of this study read, on the clock that leads."""

import pandas as pd

from . import MODES, PACKET_BYTES, TRANSPORTS

ENDS = ("", "_low", "_high")
BY_CLOCK = [
    "copy_seconds",
    *(name + end for name in ("seconds", "gb_per_s", "of_copy") for end in ENDS),
]
HOST_ONLY = "host only"
ORDER = {"transport": TRANSPORTS, "mode": MODES, "dtype": list(PACKET_BYTES)}


def has_device_clock(cases: pd.DataFrame) -> bool:
    """Whether most measured cases have it. A busy host can cost a case that clock."""
    times = cases[cases.status == "ok"].reindex(columns=["device_gb_per_s"]).device_gb_per_s
    return 2 * times.count() > len(times)


def clock_name(cases: pd.DataFrame) -> str:
    return "the device's clock" if has_device_clock(cases) else "the host's clock"


def on_leading_clock(cases: pd.DataFrame) -> pd.DataFrame:
    """The cases in order, with the leading clock's figures under the plain names.

    The host's are kept under names that start with `host_`. Two clocks must not be compared, so a
    case that lacks the leading one does not count as `ok` here.
    """
    prefix = "device_" if has_device_clock(cases) else ""
    leading = cases.reindex(columns=[prefix + name for name in BY_CLOCK]).set_axis(BY_CLOCK, axis=1)
    host = cases.reindex(columns=BY_CLOCK).add_prefix("host_")
    rest = cases.drop(columns=BY_CLOCK, errors="ignore")
    lacks_it = (cases.status == "ok") & leading.gb_per_s.isna()
    rest = rest.assign(status=cases.status.mask(lacks_it, HOST_ONLY))
    return in_order(pd.concat([rest, leading, host], axis=1))


def with_figures(cases: pd.DataFrame) -> pd.DataFrame:
    """The same, of the cases that have figures by the leading clock."""
    cases = on_leading_clock(cases)
    return cases[cases.status == "ok"]


def in_order(cases: pd.DataFrame) -> pd.DataFrame:
    def rank(column: pd.Series) -> pd.Series:
        names = ORDER.get(str(column.name))
        return column.map({name: at for at, name in enumerate(names)}) if names else column

    return cases.sort_values([*ORDER, "size"], key=rank, ignore_index=True)


def paired(cases: pd.DataFrame, transport: str, other: str) -> pd.DataFrame:
    """One transport's cases that have a twin in another, with the ratio of the rates as `gain`."""
    measured = cases[cases.status == "ok"]
    ours, theirs = (measured[measured.transport == name] for name in (transport, other))
    both = ours.merge(theirs, on=["mode", "dtype", "size"], suffixes=("", "_other"))
    return both.assign(
        gain=both.gb_per_s / both.gb_per_s_other,
        gain_low=both.gb_per_s_low / both.gb_per_s_high_other,
        gain_high=both.gb_per_s_high / both.gb_per_s_low_other,
    )
