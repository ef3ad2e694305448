"""Which ways of submitting N kernels run them at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...axes import Choice, Count
from ...definition import Case, Grid, Row, study_in
from ...device_info import DeviceInfo
from ...store.folder import MAIN
from ...store.intervals import SERIAL_BELOW, Estimate, verdict
from ...store.noise import DRIFT
from ...store.rounds import Rounds

PATTERNS = [
    "serial",
    "immediate",
    "immediate_barrier",
    "batched",
    "multiple_list",
    "multiple_queue",
    "multiple_queue_events",
    "multiple_engine",
    "fused",
]
ALL_PATTERNS = [*PATTERNS[:-1], "in_order", "replay", "fused"]
MAX_N = 4096
FEW = 8


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    top = (
        min(max((4 if profile == "full" else 2) * info.compute_units, 4), 128)
        if info.is_cpu
        else 128
    )
    counts = [2**power for power in range(top.bit_length())]
    if profile == "quick":
        yield {
            "pattern": PATTERNS,
            "n": [1, 2, 4] if info.is_cpu else [1, 4, 32],
            "group_size": [1],
        }
        return
    if profile == "default":
        left_out = (16, 64) if info.is_cpu else (2, 16, 64)
        counts = [n for n in counts if n not in left_out or n == counts[-1]]
    yield {"pattern": PATTERNS, "n": counts, "group_size": [1, 256]}
    if profile == "full" and not info.is_cpu:
        beyond = ["multiple_queue", "fused"]
        yield {"pattern": beyond, "n": [256], "group_size": [1, 256]}
        yield {"pattern": ["fused"], "n": [512, 1024], "group_size": [1, 256]}


def trim(case: Case, settings: Mapping[str, Any], records: Sequence[Row]) -> str | None:
    """Many kernels that run in turn take long, and say no more than a few do."""
    if settings["profile"] == "full" or "n" in settings["axes"]["submission"] or case["n"] <= FEW:
        return None
    in_flight = [
        record["facts"]["in_flight"]
        for record in records
        if record["status"] == "ok"
        and record["case"]["pattern"] == case["pattern"]
        and record["case"]["n"] > 1
    ]
    if max(in_flight, default=0) == 1:
        return f"one kernel at a time was in flight, so this profile stops at N = {FEW}"
    return None


def figures(row: Row, rounds: Rounds) -> Row:
    n, t1, tn = row["n"], row["kernel_seconds"], row["seconds"]
    speedup = rounds.ratio("kernel").times(n)
    has_ceiling = "fused_seconds" in row  # `fused` is its own
    limit = rounds.ratio("kernel", "fused").times(n) if has_ceiling else speedup
    if has_ceiling:  # t1 holds the pattern's own overhead, which must not lift the ceiling past N
        limit = Estimate(*(min(end, n) for end in limit))
    best = n * min(map(min, rounds.of("kernel"))) / min(map(min, rounds.of(MAIN)))
    # Overlap cannot gain more than was in flight, and what was in flight should gain something.
    too_few = speedup.low > SERIAL_BELOW * row["in_flight"]
    no_gain = row["in_flight"] > 1 and speedup.high < SERIAL_BELOW
    drift = rounds.drift("kernel")
    return speedup.columns("speedup") | {
        "speedup_best": best,
        "speedup_limit": limit.value,
        "verdict": verdict(speedup, limit),
        "witness_agrees": not (too_few or no_gain),
        "drift": drift,
        "rule_best": best > 0.8 * n,
        "rule_ratio": tn / t1 < 1.5,
        "rule_gap": abs(tn - t1) / tn <= 0.2,
        "noise": "drift" if abs(drift) > DRIFT else "",
    }


STUDY = study_in(
    __name__,
    axes={"pattern": Choice(ALL_PATTERNS), "n": Count(MAX_N), "group_size": Count(8192)},
    plan=plan,
    trim=trim,
    columns=dict.fromkeys(
        ["speedup", "speedup_best", "in_flight", "verdict", "mechanism", "kernel_seconds"], ""
    ),
    figures=figures,
)
