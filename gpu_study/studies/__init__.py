"""The built-in studies. Each module holds a `STUDY`."""

# The columns that a study's frame has even when none of its cases ran.
FIGURES = {
    "submission": [
        "speedup",
        "speedup_best",
        "in_flight",
        "verdict",
        "mechanism",
        "kernel_seconds",
    ],
    "latency": ["us_per_launch"],
    "overlap": ["speedup", "speedup_limit", "verdict"],
    "pipes": ["gb_per_s", "of_copy", "capacity", "passes"],
    "streaming": ["gb_per_s", "speedup"],
    "vadd": ["gb_per_s"],
    "gemm": ["gflop_per_s", "error"],
    "peak": ["gflop_per_s"],
}
NAMES = list(FIGURES)
