"""Plots. Each takes a run or a filtered `cases` frame, and returns a matplotlib figure."""

from .comparison import comparison, side_by_side
from .generic import sweep
from .pipes import bandwidth, native_against_portable, share_of_copy, streaming
from .submission import latency, overlap, speedup, timelines
from .workloads import gemm, roofline, transfers, vadd, vadd_steps

__all__ = [
    "bandwidth",
    "comparison",
    "gemm",
    "latency",
    "native_against_portable",
    "overlap",
    "roofline",
    "share_of_copy",
    "side_by_side",
    "speedup",
    "streaming",
    "sweep",
    "timelines",
    "transfers",
    "vadd",
    "vadd_steps",
]
