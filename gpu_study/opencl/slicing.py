"""Sees another process on a GPU of any make, by the time that it takes from our kernels."""

import time
from collections.abc import Sequence
from statistics import median

import numpy as np
import pyopencl as cl

from .device import Device

PINGS = 3
LATE_PING = 5e-4  # well above a switch between contexts, and below a time slice
# Kernels shorter than a time slice, for long enough to meet a neighbour that pauses between bursts.
TRAIN, CAR_SECONDS = 120, 5e-4
TRAIN_EVERY = 3.0  # some cards run other work beside ours, and keep no ping waiting
LEAST_GAP = 2e-4  # a driver's own gap between two launches is far shorter
LOST_SHARE, SECOND_LOSS_WITHIN = 0.1, 2.0
MOST_STEPS = 2**26

Stamps = Sequence[tuple[float, float]]


class SlicingProbe:
    """An empty launch that comes back late raises the suspicion, and a train of kernels decides."""

    def __init__(self, device: Device) -> None:
        self.queue = device.clock.queue
        self.ping = device.clock.launch_of("spin", 1, 0, 0)
        self.car = device.clock.launch_of("spin", 64 * device.info.cores, 0, 0)
        self.late_ping, self.fastest_ping = LATE_PING, float("inf")
        self.last_quiet = self.last_loss = float("-inf")
        self.steps = 1024
        for _ in range(3):
            self.train(cars=3)

    def sees_another(self) -> bool:
        is_late = any(self.round_trip() > self.late_ping for _ in range(PINGS))
        if not is_late and time.monotonic() - self.last_quiet < TRAIN_EVERY:
            return False
        # One train may meet a desktop's redraw. Work in bursts may spare the very next one.
        for _ in range(2):
            if lost_share(self.train()) <= LOST_SHARE:
                break
            before, self.last_loss = self.last_loss, time.monotonic()
            if self.last_loss - before < SECOND_LOSS_WITHIN:
                return True
        self.last_quiet = time.monotonic()
        usual = min(self.round_trip() for _ in range(PINGS))  # some drivers are always slow
        self.fastest_ping = min(self.fastest_ping, usual)
        self.late_ping = max(LATE_PING, 3 * self.fastest_ping)
        return False

    def round_trip(self) -> float:
        start = time.perf_counter()
        self.ping()
        self.queue.finish()
        return time.perf_counter() - start

    def train(self, cars: int = TRAIN) -> Stamps:
        """Start and end of equal kernels that ran back to back, once the host had sent them all."""
        self.car.kernel.set_arg(1, np.uint32(self.steps))
        events = [self.car.with_event() for _ in range(cars)]
        self.queue.flush()
        done = cl.command_execution_status.COMPLETE
        early = sum(event.command_execution_status == done for event in events)
        self.queue.finish()
        stamps = [(event.profile.start * 1e-9, event.profile.end * 1e-9) for event in events]
        if (took := median(end - start for start, end in stamps)) > 0:
            self.steps = min(max(round(self.steps * CAR_SECONDS / took), 1), MOST_STEPS)
        return stamps[early:]


def lost_share(stamps: Stamps) -> float:
    """The share of a train's time that went to other work, between its kernels or inside them."""
    if len(stamps) < TRAIN // 2:
        return 0.0
    starts, ends = np.transpose(stamps)
    lengths = ends - starts
    # Held against its neighbours alone, since a card's clock may rise or fall along the train.
    own = np.minimum.reduce([lengths[:-2], lengths[1:-1], lengths[2:]])
    periods = ends[1:-1] - ends[:-2]
    lost = periods - own
    return float(lost[lost > LEAST_GAP].sum() / max(periods.sum(), CAR_SECONDS))
