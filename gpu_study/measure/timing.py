"""One round of one case: warm-up, samples taken in turn with the baselines, and the check."""

import math
import time
from copy import deepcopy
from typing import Any

from ..definition import RESERVED, Trial
from ..opencl.device import Device
from ..opencl.poisoning import find_poison
from ..store.folder import MAIN
from .checking import Wrong, verify

SHORTEST_SAMPLE = 1e-3  # far above the cost of one wait
LONGEST_BATCH = 256
BLOCK_SECONDS = 4e-3
SLOW = 0.1  # one such sample a round is enough
IN_PLACE_ADVICE = ". (What result() reads was poisoned first. Work in place needs a reset.)"
TICK = time.get_clock_info("perf_counter").resolution


class Timer:
    def __init__(self, device: Device, name: str, trial: Trial) -> None:
        self.device, self.name, self.trial = device, name, trial
        self.samples: list[float] = []
        self.batch = 1
        if not trial.poison:  # a study may well read back into the very array that it expects
            trial.expected = deepcopy(trial.expected)
        self.is_slow = self.sample() > SLOW  # the first launch also compiles and touches memory
        self.advice = "" if trial.poison else IN_PLACE_ADVICE
        if not trial.poison:
            find_poison(device, trial)
        if not self.is_slow and not trial.reset:
            self.batch = min(math.ceil(SHORTEST_SAMPLE / max(self.sample(), TICK)), LONGEST_BATCH)

    def sample(self) -> float:
        launch, queues, wait = self.trial.launch, self.trial.queues, self.device.wait
        if self.trial.reset:
            self.trial.reset()
            wait(queues)
        start = time.perf_counter()
        for _ in range(self.batch):
            launch()
        wait(queues)
        return (time.perf_counter() - start) / self.batch

    def block(self, is_last: bool) -> None:
        if is_last and self.trial.poison:
            self.trial.poison()  # what the check sees was then written by timed launches
            self.device.wait()
        end = time.perf_counter() + BLOCK_SECONDS
        for _ in range(7 if self.name == MAIN else 3):
            self.samples.append(max(self.sample(), TICK))
            if time.perf_counter() > end:
                break
        if is_last:
            self.check()

    def check(self) -> None:
        try:
            verify(self.trial)
        except Wrong as wrong:
            whose = "" if self.name == MAIN else f"baseline {self.name}: "
            raise Wrong(f"{whose}{wrong}{self.advice}") from None


def time_round(device: Device, trial: Trial) -> dict[str, Any]:
    device.wait()
    baselines = [Timer(device, name, baseline) for name, baseline in trial.baselines.items()]
    main = Timer(device, MAIN, trial)
    turns = [*baselines, main, *baselines, main, *baselines]
    observed = {}
    for index, timer in enumerate(turns):
        is_last = timer not in turns[index + 1 :]
        if is_last or not timer.is_slow:
            timer.block(is_last)
        if is_last and timer is main:
            observed = trial.observe()
    amounts = {"bytes_moved": trial.bytes_moved, "flops": trial.flops}
    facts = {name: amount for name, amount in amounts.items() if amount} | trial.facts | observed
    return {
        "samples": {
            timer.name: [float(f"{seconds / timer.trial.passes:.5g}") for seconds in timer.samples]
            for timer in (main, *baselines)
        },
        "facts": {name: plain(name, value) for name, value in facts.items()},
        "ticks": round(min(main.samples) * main.batch / TICK),
    }


def plain(name: str, fact: Any) -> object:
    fact = fact.item() if hasattr(fact, "item") else fact  # numpy's scalars are not JSON
    if not isinstance(fact, str | int | float):
        raise TypeError(f"the fact {name} must be a number or text, not {type(fact).__name__}")
    if name in RESERVED - {"work"}:
        raise ValueError(f"the fact {name} has a name that gpu-study uses")
    if name in ("work", "device_seconds") and (isinstance(fact, str) or not fact >= 0):
        raise ValueError(f"the fact {name} must be a number from 0 up, not {fact!r}")
    return fact
