"""What one tiny launch costs under each pattern, with and without events."""

from collections.abc import Iterator
from dataclasses import replace

from ..axes import Choice, Count
from ..definition import Grid, Study, Trial
from ..discovery import DeviceInfo
from ..errors import Skip
from ..opencl import patterns
from ..opencl.device import Device
from .busy import host_for, tiny_tasks
from .submission import MAX_N

PATTERNS = [*patterns.PATTERNS, "fused"]
EVENTS = ["off", "on", "profiling"]


def latency(device: Device, pattern: str, n: int, events: str) -> Trial:
    if pattern == "multiple_queue_events" and events == "off":
        raise Skip("this pattern always makes events")
    tasks = tiny_tasks(host_for(device, pattern, "latency"), n)
    way = tasks.submission(pattern, events != "off", events == "profiling")
    return replace(tasks.trial(way), facts={"mechanism": way.mechanism})


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    # With `events` as an axis, multiple_queue_events says nothing new.
    usual = [name for name in PATTERNS if name not in ("multiple_queue_events", "fused")]
    yield {"pattern": usual, "n": [64] if profile == "quick" else [1, 64], "events": EVENTS}


STUDY = Study(
    latency, {"pattern": Choice(PATTERNS), "n": Count(MAX_N), "events": Choice(EVENTS)}, plan
)
