"""The test data and the plain copy that the pipe studies share."""

from ctypes import c_size_t
from functools import cache

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ..definition import Case, Trial
from ..discovery import DeviceInfo
from ..errors import StudyError
from ..opencl.device import Device
from ..opencl.launching import Action, Launch, in_turn
from ..opencl.loader import LOADER, check, handle
from ..opencl.pipe import ring_slots

MAX_SIZE = 2**32
POISON = 2**32 - 1
# The one word that equals the poison has index 2^32 - SEED, which no size reaches.
SEED, FIRST_FACTOR, SECOND_FACTOR = 20_271, 0x9E3779B1, 0x85EBCA6B
SCRAMBLE = {
    name: f"{value}u"
    for name, value in {
        "SEED": SEED,
        "FIRST_FACTOR": FIRST_FACTOR,
        "SECOND_FACTOR": SECOND_FACTOR,
        "FIRST_INVERSE": pow(FIRST_FACTOR, -1, 2**32),
        "SECOND_INVERSE": pow(SECOND_FACTOR, -1, 2**32),
    }.items()
}
COPY_KERNEL = "copy.cl"
CHUNK = 1 << 16  # stays in the cache through all steps


def scrambled(count: int) -> NDArray[np.uint32]:
    words = np.empty(count, np.uint32)
    for start in range(0, count, CHUNK):
        x = (
            np.arange(start + SEED, min(start + CHUNK, count) + SEED, dtype=np.uint32)
            * FIRST_FACTOR
        )
        words[start : start + CHUNK] = ~((x ^ x >> 16) * SECOND_FACTOR)
    return words


def expected_words(device: Device, size: int) -> NDArray[np.uint32]:
    count = ring_slots(size // 4)
    return device.cached(("words", count), lambda: scrambled(count))[: size // 4]


def word_maker(device: Device, buffer: cl.Buffer, size: int, poison: bool = False) -> Launch:
    words = size // 4
    numbers = map(np.uint32, (words, POISON * poison))
    kernel = device.kernel('#include "words.h"', "make_words", buffer, *numbers, **SCRAMBLE)
    return device.launcher(kernel, -(-words // 64) * 64, 64)


def block_shape(info: DeviceInfo) -> dict[str, int]:
    """copy.h's block. A CPU core streams best alone, and a GPU needs many loads in flight."""
    return {"LANES": 1, "DEPTH": 4096} if info.is_cpu else {"LANES": 256, "DEPTH": 2}


def block_bytes(shape: dict[str, int]) -> int:
    return 16 * shape["LANES"] * shape["DEPTH"]


Hop = tuple[cl.Buffer, cl.Buffer, int, int]  # source, target, the source's lap, laps ahead


def copy_kernels(device: Device, hops: list[Hop], size: int) -> list[Action]:
    shape = block_shape(device.info)
    if not device.info.is_cpu:
        shape["DEPTH"] = 1  # with no reservation to pay for, the smallest blocks are quickest
    lanes = shape["LANES"]

    @cache
    def kernel(source: cl.Buffer, target: cl.Buffer, ahead: int) -> cl.Kernel:
        counts = map(np.uint32, (size // 4, ahead))
        return device.kernel(COPY_KERNEL, "copy", source, target, *counts, **shape)

    extent = (-(-size // block_bytes(shape)) * lanes, 1)
    return [
        Launch(device.queue, kernel(source, target, ahead), extent, (lanes, 1), (0, lap))
        for source, target, lap, ahead in hops
    ]


def runtime_copies(device: Device, hops: list[Hop], size: int) -> list[Action]:
    def copy(source: cl.Buffer, target: cl.Buffer, lap: int, ahead: int) -> Action:
        span = map(c_size_t, (lap * size, (lap + ahead) * size, size))
        arguments = (*map(handle, (device.queue, source, target)), *span, 0, None, None)
        return lambda: check(LOADER.clEnqueueCopyBuffer(*arguments), "clEnqueueCopyBuffer")

    return [copy(*hop) for hop in hops]


def plain_copy(device: Device, size: int, passes: int = 1, laps: int = 1) -> Trial:
    """Copy back and forth by the faster of a kernel and the runtime's own copy.

    Like a pipe's packets, the data walks through buffers that are `laps` times its size.
    """
    source, target = device.buffer(size * laps), device.output(size * laps // 4, np.uint32)
    # By kernels, as a pipe is reset, so that both start with their data in the same caches.
    poison = word_maker(device, target.buffer, size * laps, poison=True)
    reset = in_turn([poison, word_maker(device, source, size)])
    there, back = (source, target.buffer), (target.buffer, source)
    hops = [(*(back if n % 2 else there), n // 2 % laps, n % 2 * (laps > 1)) for n in range(passes)]

    ways = {
        "copy kernel": in_turn(copy_kernels(device, hops, size)),
        "runtime copy": in_turn(runtime_copies(device, hops, size)),
    }
    way = device.fastest(f"copy {size} {passes} {laps}", ways, 7, reset)
    return Trial(
        ways[way],
        lambda: target.peek()[(laps - 1) * size // 4 :],
        expected_words(device, size),
        bytes_moved=2 * size,
        reset=reset,
        poison=poison,
        passes=passes,
        queues=[device.queue],
        facts={"mechanism": way},
    )


def whole(case: Case, unit: int = 4, units: str = "elements") -> Case:
    size = case["size"]
    if size % unit:
        raise StudyError(
            f"size {size:,} is not a whole number of {unit}-byte {units}. "
            f"The next size that is: {size - size % unit + unit}."
        )
    return case


def failures_in(device: Device, counter: cl.Buffer) -> int:
    count = np.empty(1, np.uint32)
    cl.enqueue_copy(device.queue, count, counter)
    return int(count[0])
