"""Sees another process on a GPU of any make, by the time that it takes from our kernels."""

import time
from collections import deque
from collections.abc import Sequence
from statistics import mean, median

import numpy as np
import pyopencl as cl

from .device import Device

PINGS = 3
LATE_PING = 5e-4  # well above a switch between contexts, and below a time slice
TRAIN, CAR_SECONDS = 40, 5e-4  # several time slices, in kernels that are shorter than one
TRAIN_EVERY = 3.0  # some cards run other work beside ours, and keep no ping waiting
LEAST_GAP = 2e-4  # a driver's own gap between two launches is far shorter
LOST_SHARE, LOST_IN_BURSTS = 0.1, 0.06
OFTEN, RECENT_LOOKS, LONG_LOOK = 4, 32, 8
MOST_STEPS = 2**26

Stamps = Sequence[tuple[float, float]]


class SlicingProbe:
    """An empty launch that comes back late raises the suspicion, and a train of kernels decides."""

    def __init__(self, device: Device) -> None:
        self.queue = device.clock.queue
        self.ping = device.clock.launch_of("spin", 1, 0, 0)
        self.car = device.clock.launch_of("spin", 64 * device.info.cores, 0, 0)
        self.late_ping, self.fastest_ping = LATE_PING, float("inf")
        self.were_late: deque[bool] = deque(maxlen=RECENT_LOOKS)
        self.last_quiet = float("-inf")
        self.steps = 1024
        for _ in range(3):
            self.train(cars=3)

    def sees_another(self) -> bool:
        pings = [self.round_trip() for _ in range(PINGS)]
        self.fastest_ping = min(self.fastest_ping, *pings)
        self.were_late.append(max(pings) > self.late_ping)
        if not self.were_late[-1] and time.monotonic() - self.last_quiet < TRAIN_EVERY:
            return False
        if self.loses_steadily() or self.loses_in_bursts():
            return True
        self.last_quiet = time.monotonic()
        self.late_ping = max(LATE_PING, 3 * self.fastest_ping)  # some drivers are always slow
        return False

    def loses_steadily(self) -> bool:
        return all(lost_share(self.train()) > LOST_SHARE for _ in range(2))  # one may meet a redraw

    def loses_in_bursts(self) -> bool:
        """Two trains can fit between bursts. Pings that are often late earn a longer look."""
        if sum(self.were_late) < OFTEN:
            return False
        if mean(lost_share(self.train()) for _ in range(LONG_LOOK)) > LOST_IN_BURSTS:
            return True
        self.were_late.clear()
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
