"""Finds what to spoil, for a trial that gives no poison of its own."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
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
            lambda byte: output.fill(np.full(output.itemsize, byte, np.uint8).view(output.dtype)[0])
        ]

    def filling(buffer: cl.Buffer, part: range) -> Poison:
        return lambda byte: fill(device, buffer, byte, part)

    if isinstance(output, Output):
        return [filling(output, range(output.size))]
    buffers = writable_buffers(output.base_data if isinstance(output, Array) else output)
    size = sum(array.nbytes for array in arrays_in(output))
    if [buffer.size for buffer in buffers] == [size]:  # nothing to find out
        return [filling(buffers[0], range(size))]
    return [
        filling(buffer, Experiment(device, buffer, output).part_read(size)) for buffer in buffers
    ]


def arrays_in(result: Any) -> list[NDArray[Any]]:
    return [np.asarray(one) for _, one in each_output(read(result))]


def writable_buffers(start: object) -> list[cl.Buffer]:
    return [
        memory
        for memory in reachable(start, cl.MemoryObjectHolder)
        if memory.type == cl.mem_object_type.BUFFER and not memory.flags & cl.mem_flags.READ_ONLY
    ]


class Experiment:
    """Finds the bytes of a buffer that a result depends on, by changing them.

    So it does not matter how they are read: copied, mapped, or passed through another buffer.
    """

    def __init__(self, device: Device, buffer: cl.Buffer, result: Any) -> None:
        self.device, self.buffer, self.result = device, buffer, result
        self.saved = Snapshot(device, [buffer])

    def result_with(self, byte: int, part: range) -> object:
        fill(self.device, self.buffer, byte, part)
        try:
            return [array.tobytes() for array in arrays_in(self.result)]
        except Exception:  # poison may well be a count or an index that makes no sense
            return byte

    def matters(self, start: int, stop: int) -> bool:
        if start >= stop:
            return False
        first, second = (self.result_with(byte, range(start, stop)) for byte in POISONS)
        self.saved.restore()
        return first != second

    def spare_bytes(self, matter: Callable[[int], bool], guesses: list[int]) -> int:
        """How many bytes at one end do not matter. Each try reads the result twice."""
        size = self.buffer.size
        for count in dict.fromkeys(guesses):
            if 0 <= count < size and matter(count + 1) and not matter(count):
                return count
        return bisect_left(range(1, size + 1), True, key=matter)

    def part_read(self, result_bytes: int) -> range:
        size = self.buffer.size
        if not self.matters(0, size):
            return range(0)
        earlier = self.device.cached(("spare bytes", size, result_bytes), list[int])
        rest = size - result_bytes
        before = self.spare_bytes(lambda n: self.matters(0, n), [0, *earlier, rest, rest // 2])
        after = self.spare_bytes(
            lambda n: self.matters(size - n, size), [rest - before, 0, *earlier]
        )
        earlier[:] = before, after  # for the next round
        return range(before, size - after)


def untouched_buffers(device: Device, launch: object) -> Snapshot:
    """All that a launch may use, before anything has run; nothing, if there is no room for that."""
    buffers = writable_buffers([launch, *(one.held for one in device.contexts())])
    fits = 3 * sum(buffer.size for buffer in buffers) < device.info.usable_memory
    return Snapshot(device, buffers if fits else [])
