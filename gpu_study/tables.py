"""Frames cut down and worded for reading, in the terminal, a notebook and the report."""

import shlex
from collections.abc import Iterable, Mapping
from statistics import mode
from typing import Any, TypeAlias

import pandas as pd

from .axes import size_text
from .frames import Run
from .planning import ROUNDS
from .studies import NAMES

Data: TypeAlias = Run | pd.DataFrame
SIZES = ("size", "capacity")
WORST_FIRST = ["broke", "slower", "unclear", "faster", "missing"]
WORTH_A_LOOK = 1.5  # an unclear case is listed from this ratio


def cases_of(data: Data, study: str) -> pd.DataFrame:
    return data.study(study) if isinstance(data, Run) else data[data.study == study]


def measured(data: Data, study: str) -> pd.DataFrame:
    cases = cases_of(data, study)
    return cases[cases.status == "ok"]


def why_empty(data: Data, study: str) -> str:
    cases = cases_of(data, study)
    reasons = [detail.split("\n")[0][:120] for detail in cases.detail[cases.status != "ok"]]
    return mode(reasons) if reasons else "this run has none of the cases that it takes"


def number(value: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{number(seconds * scale)} {unit}"


def value_text(name: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if name in SIZES:
        return size_text(value)
    if name.endswith("seconds"):
        return duration(value)
    return f"{value:,}" if pd.api.types.is_integer(value) else number(value)


def case_text(case: Mapping[Any, Any], axes: Iterable[str]) -> str:
    return ", ".join(
        f"{name} {value_text(name, case[name])}" for name in axes if pd.notna(case[name])
    )


def with_interval(cases: pd.DataFrame, name: str) -> list[str]:
    parts = zip(cases[name], cases[f"{name}_low"], cases[f"{name}_high"], strict=True)
    return ["" if pd.isna(row[0]) else "{} ({} to {})".format(*map(number, row)) for row in parts]


def summarised(cases: pd.DataFrame, axes: list[str]) -> str:
    """The values that a set of cases has on each axis."""
    parts = []
    for name in axes:
        values = [value_text(name, value) for value in cases[name].dropna().unique()]
        if values:
            shown = values if len(values) <= 6 else [*values[:2], "…", values[-1]]
            parts.append(f"{name}: {' / '.join(shown)}")
    return "; ".join(parts)


def grouped(run: Run, cases: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    rows = [
        [*key, len(group), summarised(group, run.axes[key[0]])]
        for key, group in cases.groupby(["study", *by], sort=False)
    ]
    return pd.DataFrame(rows, columns=["study", *by, "cases", "which"])


def unmeasured(run: Run) -> pd.DataFrame:
    """The skipped and failed cases, by reason, failures first."""
    table = grouped(run, run.cases[run.cases.status != "ok"], ["status", "detail"])
    table = table.sort_values("status", key=lambda status: status == "skipped", kind="stable")
    return table.rename(columns={"detail": "why"})


def disturbed(run: Run) -> pd.DataFrame:
    return grouped(run, run.cases[run.cases.noise.fillna("") != ""], ["noise"])


def changed_cases(comparison: pd.DataFrame) -> pd.DataFrame:
    """The rows of a comparison that call for a look, the worst first."""
    axes = comparison.columns[1 : list(comparison).index("base_seconds")]
    worst_first = comparison.sort_values("ratio", ascending=False)
    dull = worst_first.detail == "skipped in the base run, skipped in the new"
    dull |= (worst_first.verdict == "unclear") & (worst_first.ratio < WORTH_A_LOOK)
    changed = pd.concat(
        worst_first[(worst_first.verdict == verdict) & ~dull] for verdict in WORST_FIRST
    )
    return changed[["verdict", "study"]].assign(
        case=[case_text(case, axes) for case in changed.to_dict("records")],
        ratio=with_interval(changed, "ratio"),
        detail=changed.detail,
    )


def device_facts(info: Mapping[str, Any]) -> pd.DataFrame:
    facts = {
        "Device": f"{info['name']} ({info['type']}, vendor id {info['vendor_id']:#x})",
        "Runtime": f"{info['platform']}, driver {info['driver']}, OpenCL {info['opencl']}",
        "Compute units": f"{info['compute_units']}"
        + f" at {info['clock_mhz']} MHz" * bool(info["clock_mhz"]),
        "Memory": (
            f"{info['memory'] / 2**30:.1f} GiB, {info['max_allocation'] / 2**30:.1f} GiB at most "
            "in one buffer"
        ),
        "Cache, as the driver reports it": f"{info['cache'] / 2**20:.1f} MiB",
        "Local memory": size_text(info["local_memory"]),
        "Largest work-group": (
            f"{info['max_group_size']} ({' × '.join(map(str, info['max_item_sizes']))})"
        ),
        "Sub-group sizes": ", ".join(map(str, info["sub_group_sizes"])) or "not reported",
        "Engines to choose from": f"{info['compute_engines']} compute, {info['copy_engines']} copy",
        "Native pipes": info["native_pipes"],
        "Out-of-order queues": info["out_of_order"],
        "Command buffers": info["command_buffers"],
        "Shares the host's memory": info["unified_memory"],
        "fp64": info["fp64"],
    }
    return pd.DataFrame(facts.items(), columns=["property", "value"])


def repeat_command(run: Run) -> str:
    """What measures the same again on a machine with this device."""
    settings, device = run.header["settings"], run.device
    which = device["platform"] if device["type"] == "cpu" else device["name"]
    axes = {
        f"{study}.{axis}": values
        for study, chosen in settings["axes"].items()
        for axis, values in chosen.items()
    }
    options = {"device": which, "profile": settings["profile"]}
    if settings["rounds"] != ROUNDS.get(settings["profile"]):
        options["rounds"] = settings["rounds"]
    if run.axes.keys() - set(NAMES):
        studies = [repr(name) if name in NAMES else name for name in run.axes]
        named = options | {"axes": axes, "env": run.header["env"]}
        keywords = [f"{name}={value!r}" for name, value in named.items() if value]
        return f"gs.run({', '.join(studies + keywords)})"
    words = ["gpu-study", "report"]
    if list(run.axes) != NAMES:
        options["studies"] = ",".join(run.axes)
    words += [word for name, value in options.items() for word in (f"--{name}", str(value))]
    words += [
        word
        for axis, values in axes.items()
        for word in ("-a", f"{axis}={';'.join(map(str, values))}")
    ]
    words += [word for pair in run.header["env"].items() for word in ("-e", "=".join(pair))]
    return shlex.join(words)
