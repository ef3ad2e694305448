"""Which ways of submitting N kernels run them at once."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..axes import Choice, Count
from ..definition import Grid, Study, Trial
from ..discovery import DeviceInfo
from ..errors import Skip
from ..opencl import patterns
from ..opencl.device import Device
from .busy import Tasks, host_for, steps_for

PATTERNS = [*(name for name in patterns.PATTERNS if name not in ("in_order", "replay")), "fused"]
MAX_N = 4096
SHORT_KERNEL, LONG_KERNEL = 1e-3, 30e-3
USUAL_KERNEL = {True: 4e-3, False: 2.5e-3}  # on a CPU, waking a thread must be hidden as well
SECONDS_PER_LAUNCH = 240e-6  # kernel time per launch: some 30 times what submitting one costs
LONGEST_SAMPLE = 0.2
FEW = 8
LONGEST_TIMELINE = 32


def width(device: Device, pattern: str, n: int, group_size: int) -> int:
    """How many of up to 32 short kernels the pattern gets in flight."""
    n = min(n, 32)

    def probe() -> int:
        steps = steps_for(device, group_size, 2e-3)
        tasks = Tasks(host_for(device, pattern, "submission"), n, group_size, steps)
        way, seen = tasks.submission(pattern), []
        for _ in range(3):
            way.prepare()
            way.launch()
            tasks.device.wait()
            seen.append(tasks.in_flight())
        return max(seen)

    return device.calibrated(f"width {pattern} {n} {group_size}", probe)


def kernel_seconds(device: Device, pattern: str, n: int, group_size: int) -> float:
    """Long enough to hide the submitting of N, but short where they will run in turn anyway."""
    usual = USUAL_KERNEL[device.info.is_cpu]
    if n <= FEW:
        return usual
    at_once = width(device, pattern, n, group_size)
    if at_once == 1 and "n" in device.trimmable:
        raise Skip(f"one kernel at a time was in flight, so this profile stops at N = {FEW}")
    wanted = min(max(usual, n * SECONDS_PER_LAUNCH), LONG_KERNEL)
    return max(SHORT_KERNEL, min(wanted, LONGEST_SAMPLE * at_once / n))


def submission(device: Device, pattern: str, n: int, group_size: int) -> Trial:
    steps = steps_for(device, group_size, kernel_seconds(device, pattern, n, group_size))

    def tasks_under(pattern: str, count: int) -> tuple[Tasks, Trial, str]:
        tasks = Tasks(host_for(device, pattern, "submission"), count, group_size, steps)
        way = tasks.submission(pattern)
        return tasks, tasks.trial(way), way.mechanism

    tasks, trial, mechanism = tasks_under(pattern, n)
    baselines = {"kernel": tasks_under(pattern, 1)[1]}
    if pattern != "fused":
        baselines["fused"] = tasks_under("fused", n)[1]

    def witness() -> dict[str, Any]:
        order = " ".join(map(str, tasks.order().ravel())) if n <= LONGEST_TIMELINE else ""
        return {"in_flight": tasks.in_flight(), "order": order}

    facts = {"mechanism": mechanism, "work": steps}
    return replace(trial, baselines=baselines, facts=facts, observe=witness)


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


AXES = {
    "pattern": Choice([*patterns.PATTERNS, "fused"]),
    "n": Count(MAX_N),
    "group_size": Count(8192),
}
STUDY = Study(submission, AXES, plan)
