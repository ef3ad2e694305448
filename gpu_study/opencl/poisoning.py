"""Finds what to spoil, for a trial that gives no poison of its own."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from ..measure.outputs import each_output, read
from .buffers import POISONS, Output, Snapshot, fill
from .device import Device
from .reachable import reachable

Poison = Callable[[int], object]  # sets the output's bytes to this one


def poisons_for(device: Device, result: Any) -> list[Poison]:
    return [poison for _, one in each_output(result) for poison in poisons_of_one(device, one)]


def poisons_of_one(device: Device, output: Any) -> list[Poison]:
    if isinstance(output, np.ndarray):  # host memory that the launch writes
        return [
            lambda byte: np.copyto(
                output, np.frombuffer(bytes([byte]) * output.itemsize, output.dtype)
            )
        ]

    def filling(buffer: cl.Buffer, part: range) -> Poison:
        return lambda byte: fill(device, buffer, byte, part)

    if isinstance(output, Output):
        return [filling(output, range(output.size))]
    buffers = writable_buffers(output.base_data if isinstance(output, Array) else output)
    return [filling(buffer, part_read(device, buffer, output)) for buffer in buffers]


def writable_buffers(start: object) -> list[cl.Buffer]:
    return [
        memory
        for memory in reachable(start, cl.MemoryObjectHolder)
        if memory.type == cl.mem_object_type.BUFFER and not memory.flags & cl.mem_flags.READ_ONLY
    ]


def part_read(device: Device, buffer: cl.Buffer, result: Any) -> range:
    """The bytes of a buffer that the result depends on, found by changing them.

    So it does not matter how they are read: copied, mapped, or passed through another buffer.
    """
    saved = Snapshot(device, [buffer])

    def result_with(byte: int, part: range) -> object:
        fill(device, buffer, byte, part)
        try:
            return [np.asarray(one).tobytes() for _, one in each_output(read(result))]
        except Exception:  # poison may well be a count or an index that makes no sense
            return byte

    def matters(start: int, stop: int) -> bool:
        first, second = (result_with(byte, range(start, stop)) for byte in POISONS)
        saved.restore()
        return first != second

    size = buffer.size
    if not matters(0, size):
        return range(0)
    lengths = range(1, size + 1)
    before = 0 if matters(0, 1) else bisect_left(lengths, True, key=lambda n: matters(0, n))
    after = 0
    if not matters(size - 1, size):
        after = bisect_left(lengths, True, key=lambda n: matters(size - n, size))
    return range(before, size - after)


def untouched_buffers(device: Device, launch: object) -> Snapshot:
    """All that a launch may use, before anything has run; nothing, if there is no room for that."""
    buffers = writable_buffers([launch, *(one.held for one in device.contexts())])
    fits = 3 * sum(buffer.size for buffer in buffers) < device.info.usable_memory
    return Snapshot(device, buffers if fits else [])
