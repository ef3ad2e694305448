"""N busy kernels under one pattern, beside one of them and one fused launch."""

from dataclasses import replace
from typing import Any

from ...definition import Trial
from ...opencl.device import Device
from ..shared.busy import Tasks, host_for, steps_for
from . import FEW

SHORT_KERNEL, LONG_KERNEL = 1e-3, 30e-3
USUAL_KERNEL = {True: 4e-3, False: 2.5e-3}  # on a CPU, waking a thread must be hidden as well
SECONDS_PER_LAUNCH = 240e-6  # kernel time per launch: some 30 times what submitting one costs
LONGEST_SAMPLE = 0.2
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
