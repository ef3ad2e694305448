"""Quick timings that size a study's work or choose among its variants. They are never results."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..opencl.device import Device

Action = Callable[[], object]


def least_seconds(
    device: "Device", launch: Action, repeats: int = 3, reset: Action | None = None
) -> float:
    """The least time of a few launches after a first."""
    times = []
    for _ in range(repeats + 1):
        if reset:
            reset()
        device.wait()
        start = time.perf_counter()
        launch()
        device.wait()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def fastest(
    device: "Device",
    key: str,
    names: Iterable[str],
    launch_of: Callable[[str], Action],
    repeats: int = 3,
    reset: Action | None = None,
) -> str:
    """The name of the quickest of several ways to do the same work, raced once in a run."""
    names = list(names)

    def seconds(name: str) -> float:
        return least_seconds(device, launch_of(name), repeats, reset)

    return device.calibrated(key, lambda: min(names, key=seconds)) if names[1:] else names[0]
