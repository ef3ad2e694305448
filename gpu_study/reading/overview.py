"""Readings of a run as a whole: its device, its noise, and what it lacks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..axes import size_text
from ..report.blocks import Sentence, Table
from ..report.text import column_texts, counted, joined
from ..store.frames import Run

__all__ = ["device", "noise"]

SIGNS = {"load": "other load", "drift": "drift", "timer": "an implausible timer"}


def device(info: Mapping[str, Any]) -> Table:
    """A device's properties and capabilities."""
    return Table(device_facts(info))


def noise(run: Run) -> Sentence:
    """Whether the run was disturbed."""
    signs = run.cases.noise.dropna().astype(str)
    seen = [
        f"{name} in {count}"
        for sign, name in SIGNS.items()
        if (count := signs.str.contains(sign).sum())
    ]
    if not seen:
        return Sentence("No case shows other load, drift or an implausible timer.")
    return Sentence(f"Of {counted(len(signs), 'measured case')}, the run saw {joined(seen)}.")


def summarised(cases: pd.DataFrame, axes: list[str]) -> str:
    """The values that a set of cases has on each axis."""
    parts = []
    for name in axes:
        values = list(dict.fromkeys(column_texts(cases.dropna(subset=name), name)))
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
