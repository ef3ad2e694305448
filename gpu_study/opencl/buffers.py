"""Outputs: buffers that can be poisoned and read back."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray
from pyopencl.array import Array

from .launching import Shape

if TYPE_CHECKING:
    from .device import Device

POISON = np.uint8(0xFF)  # as floats NaN, as integers -1
LARGEST_NVIDIA_FILL = 2**31 - 1  # beyond it, that driver's clEnqueueFillBuffer can fail or hang


def poison(device: "Device", buffer: cl.Buffer) -> None:
    if device.info.is_nvidia and buffer.size > LARGEST_NVIDIA_FILL:
        Array(device.queue, buffer.size, np.uint8, data=buffer).fill(POISON)  # by a kernel
    else:
        # Some drivers fill one pattern at a time, so a wide pattern is many times faster.
        width = math.gcd(buffer.size, 16)
        cl.enqueue_fill_buffer(device.queue, buffer, np.full(width, POISON), 0, buffer.size)
    device.queue.finish()


class Output:
    def __init__(self, device: "Device", shape: Shape, dtype: DTypeLike) -> None:
        self.device, self.shape, self.dtype = device, shape, np.dtype(dtype)
        self.buffer = device.buffer(int(np.prod(shape)) * self.dtype.itemsize)
        self.poison()

    def poison(self) -> None:
        poison(self.device, self.buffer)

    def __call__(self) -> NDArray[Any]:
        """The buffer's contents, as an array of your own."""
        return self.peek().copy()

    def peek(self) -> NDArray[Any]:
        """The contents in reused pinned memory: quick, but valid only until the next peek."""
        device, size = self.device, self.buffer.size
        if device.staging.size < size:
            device.staging = device.pinned(size, np.uint8)
        cl.enqueue_copy(device.queue, device.staging[:size], self.buffer)
        return device.staging[:size].view(self.dtype).reshape(self.shape)
