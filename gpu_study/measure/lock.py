"""Runs on one device take turns."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ..device_info import DeviceInfo


@contextmanager
def taking_turns(info: DeviceInfo) -> Iterator[None]:
    """Hold the machine-wide lock of a device. All CPU runtimes share the one processor."""
    hardware = "cpu" if info.is_cpu else info.pci or f"{info.name} {info.position}"
    # Not TMPDIR: batch systems give each job its own.
    lock = FileLock(f"/tmp/gpu-study-{re.sub('[^0-9A-Za-z]+', '-', hardware)}.lock", mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another run on {info.name} to end.", file=sys.stderr)
        lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()
