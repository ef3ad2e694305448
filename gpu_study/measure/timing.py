"""One round of one case: warm-up, samples taken in turn with the baselines, and the checks."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from statistics import median
from typing import Any

from ..opencl.buffers import Output, Snapshot, Upload
from ..opencl.device import Device
from ..opencl.poisoning import untouched_buffers
from ..opencl.reachable import has_kernels, uses_opencl
from ..trial import MAIN, Trial, plain_facts
from . import phases
from .checking import Wrong
from .host_clock import TICK, UNSEEN_WORK, HostClock
from .outputs import each_output
from .proof import Proof

SHORTEST_SAMPLE = 1e-3  # far above the cost of one wait
LONGEST_BATCH = 256
BLOCK_SECONDS = 4e-3
DEVICE_SAMPLES = 3
SLOW = 0.1  # one such sample a round is enough
PATIENCE = 0.5  # for a wrong output to turn right by itself
MOSTLY_HOST = 50  # a launch that takes the host this many times longer does more than enqueue


class Timer:
    """The samples of one part of a case: its own work, or a baseline."""

    def __init__(self, device: Device, name: str, trial: Trial, untouched: Snapshot | None) -> None:
        self.device, self.name, self.trial = device, name, trial
        self.clock, self.proof = HostClock(device, trial), Proof(device, trial, untouched)
        self.samples: list[float] = []
        self.is_slow = False

    @contextmanager
    def checking(self) -> Iterator[None]:
        phases.enter("check")
        try:
            yield
        except (Wrong, ValueError) as fault:
            if self.name != MAIN and fault.args:
                fault.args = (f"baseline {self.name}: {fault.args[0]}", *fault.args[1:])
            raise

    def warm_up(self) -> None:
        """The first launch also compiles and touches memory."""
        phases.enter("launch")
        self.clock.sample()
        if self.clock.widened():
            self.clock.sample()
        self.is_slow = self.clock.last > SLOW
        if self.clock.is_opaque and self.trial.queues is None and self.trial.poison is None:
            self.check_first_launch()
        if not self.is_slow and not self.trial.reset:
            self.clock.batch = min(math.ceil(SHORTEST_SAMPLE / self.clock.sample()), LONGEST_BATCH)

    def check_first_launch(self) -> None:
        """Later on, one launch's answer could hide that the next is still running."""
        known = len(self.clock.queues)
        self.clock.look_for_queues()  # it may have made some just now
        self.device.wait(self.clock.queues[known:])
        with self.checking():
            try:
                self.proof.verify()
            except Wrong:
                time.sleep(PATIENCE)
                self.proof.verify()
                raise ValueError(UNSEEN_WORK) from None

    def block_of_samples(self) -> list[float]:
        samples, end = [], time.perf_counter() + BLOCK_SECONDS
        for _ in range(7 if self.name == MAIN else 3):
            samples.append(self.clock.sample())
            if time.perf_counter() > end:
                break
        return samples

    def block(self) -> None:
        phases.enter("launch")
        samples = self.block_of_samples()
        if self.clock.widened():
            self.samples, samples = [], self.block_of_samples()
        self.samples += samples
        phases.enter("check")

    def last_block(self) -> None:
        with self.checking():
            self.proof.first(self.block)
            if self.clock.is_opaque and not is_read_by_us(self.trial):
                self.clock.require_quick_result(
                    self.proof.read_seconds, self.proof.idle_read_seconds
                )

    def on_device(self, cold: bool) -> list[float]:
        """Checked seconds per launch by the device's clock; none, if that cannot time it."""
        clock, host = self.device.clock, self.clock
        if (
            not (clock.can_time(host.queues) and uses_opencl(self.trial.launch))
            or host.submitting > SLOW
        ):
            return []
        work, launches = (self.trial.launch, 1) if cold else (host.submit, host.batch)
        least, usual = clock.overhead(host.queues)
        samples: list[float] = []

        def prepare() -> None:
            host.reset()
            if cold:
                clock.evict()

        def block() -> None:
            phases.enter("launch")
            for _ in range(1 if host.last > BLOCK_SECONDS else DEVICE_SAMPLES):
                stamped = clock.time(work, host.queues, host.submitting * launches, prepare)
                if not stamped:
                    raise TimeoutError
                samples.append(max(stamped.seconds - least, TICK) / launches)
            phases.enter("check")

        with suppress(TimeoutError), self.checking():
            self.proof.again(block)
            seconds = median(samples)
            is_work = has_kernels(self.trial.launch) or seconds * launches > 2 * usual
            return samples if is_work and seconds * MOSTLY_HOST > host.submitting else []
        return []

    def per_pass(self, samples: list[float]) -> list[float]:
        return [float(f"{seconds / self.trial.passes:.5g}") for seconds in samples]


def is_read_by_us(trial: Trial) -> bool:
    return all(isinstance(one, Output) for _, one in each_output(trial.result))


def ready(device: Device, trial: Trial) -> Trial:
    """A copy, which is validated anew. Inputs that are worked on in place get their reset."""
    in_place = [one for _, one in each_output(trial.result) if isinstance(one, Upload)]
    if in_place and not trial.reset:
        return replace(trial, reset=Snapshot(device, in_place).restore)
    return replace(trial)


def time_round(device: Device, trial: Trial) -> dict[str, Any]:
    device.wait()
    trial = ready(device, trial)
    shares_buffers = trial.baselines and not trial.poison
    untouched = untouched_buffers(device, trial.launch) if shares_buffers else None
    main = Timer(device, MAIN, trial, untouched)
    baselines = [
        Timer(device, name, ready(device, baseline), None)
        for name, baseline in trial.baselines.items()
    ]
    for timer in (*baselines, main):
        timer.warm_up()
    turns = [*baselines, main, *baselines, main, *baselines]
    facts = dict(trial.facts)
    for index, timer in enumerate(turns):
        if timer not in turns[index + 1 :]:
            timer.last_block()
            facts |= trial.observe() if timer is main else {}
        elif not timer.is_slow:
            timer.block()
    amounts = {"bytes_moved": trial.bytes_moved, "flops": trial.flops}
    per_pass = {name: float(amount) / trial.passes for name, amount in amounts.items() if amount}
    return {
        "samples": {timer.name: timer.per_pass(timer.samples) for timer in (main, *baselines)},
        **device_clock_samples(main, baselines),
        "facts": per_pass | plain_facts(facts),
        "ticks": round(min(main.samples) * main.clock.batch / TICK),
    }


def device_clock_samples(main: Timer, baselines: list[Timer]) -> dict[str, Any]:
    trial = main.trial
    if not (trial.device_clock and (warm := main.on_device(cold=False))):
        return {}
    samples = {MAIN: main.per_pass(warm)}
    if trial.cold and trial.bytes_moved and (cold := main.on_device(cold=True)):
        found = {"cold_samples": {MAIN: main.per_pass(cold)}}
    else:
        found = {}
    for timer in baselines:
        if timer.name in trial.device_baselines and (own := timer.on_device(cold=False)):
            samples[timer.name] = timer.per_pass(own)
    return {"device_samples": samples, **found}
