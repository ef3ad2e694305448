"""Poison for a trial that has none, because its study reads back buffers of its own."""

from typing import Any
from unittest.mock import patch

import numpy as np
import pyopencl as cl

from ..definition import Trial
from .buffers import POISON
from .device import Device


def find_poison(device: Device, trial: Trial) -> None:
    """Watch which bytes `result` reads from the device: those are the output."""
    read, regions = cl._cl._enqueue_read_buffer, []  # under enqueue_copy and Array.get

    def watched(queue: Any, buffer: Any, host: Any, src_offset: int = 0, **options: Any) -> Any:
        regions.append((queue, buffer, src_offset, memoryview(host).nbytes))
        return read(queue, buffer, host, src_offset=src_offset, **options)

    with patch.object(cl._cl, "_enqueue_read_buffer", watched):
        trial.result()
    device.wait()

    def poison() -> None:
        for queue, buffer, offset, size in regions:
            if not buffer.flags & cl.mem_flags.HOST_READ_ONLY:
                cl.enqueue_copy(queue, buffer, np.full(size, POISON), dst_offset=offset)
                queue.finish()

    trial.poison = poison
