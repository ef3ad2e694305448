"""Readings of a run in plain sentences and small tables, computed from its frames."""

from .pipes import limits, native, pipes, regimes, reservations, streaming
from .runs import changes, comparison, device, differences, lineup, noise, outliers
from .submission import (
    latency,
    overlap,
    recipe,
    reference_rules,
    submission,
    verdicts,
    why_not,
    witness,
)
from .workloads import gemm, gemm_table, roofline, transfers, vadd

__all__ = [
    "changes",
    "comparison",
    "device",
    "differences",
    "gemm",
    "gemm_table",
    "latency",
    "limits",
    "lineup",
    "native",
    "noise",
    "outliers",
    "overlap",
    "pipes",
    "recipe",
    "reference_rules",
    "regimes",
    "reservations",
    "roofline",
    "streaming",
    "submission",
    "transfers",
    "vadd",
    "verdicts",
    "why_not",
    "witness",
]
