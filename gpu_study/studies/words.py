"""The test data and the plain copy that the pipe studies share."""

from collections.abc import Callable, Iterable
from ctypes import c_size_t
from functools import partial
from itertools import pairwise

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ..definition import Case, Trial
from ..discovery import DeviceInfo
from ..errors import StudyError
from ..opencl.device import Device
from ..opencl.launching import Launch
from ..opencl.loader import LOADER, check, handle
from ..opencl.pipe import ring_slots

MAX_SIZE = 2**32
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


def word_maker(device: Device, buffer: cl.Buffer, size: int) -> Launch:
    words = size // 4
    kernel = device.kernel('#include "words.h"', "make_words", buffer, np.uint32(words), **SCRAMBLE)
    return device.launcher(kernel, -(-words // 64) * 64, 64)


def block_shape(info: DeviceInfo) -> dict[str, int]:
    """copy.h's block. A CPU core streams best alone, and a GPU needs many loads in flight."""
    return {"LANES": 1, "DEPTH": 4096} if info.is_cpu else {"LANES": 256, "DEPTH": 2}


def block_bytes(shape: dict[str, int]) -> int:
    return 16 * shape["LANES"] * shape["DEPTH"]


Place = tuple[cl.Buffer, int]  # a buffer and a byte offset


def copy_kernel(device: Device, source: Place, target: Place, size: int) -> Launch:
    shape = block_shape(device.info)
    if not device.info.is_cpu:
        shape["DEPTH"] = 1  # with no reservation to pay for, the smallest blocks are quickest
    words = (np.uint32(count // 4) for count in (source[1], target[1], size))
    kernel = device.kernel("copy.cl", "copy", source[0], target[0], *words, **shape)
    return device.launcher(kernel, -(-size // block_bytes(shape)) * shape["LANES"], shape["LANES"])


def runtime_copy(device: Device, source: Place, target: Place, size: int) -> Callable[[], None]:
    buffers = map(handle, (device.queue, source[0], target[0]))
    arguments = (*buffers, *map(c_size_t, (source[1], target[1], size)), 0, None, None)
    return lambda: check(LOADER.clEnqueueCopyBuffer(*arguments), "clEnqueueCopyBuffer")


def call_each(steps: Iterable[Callable[[], object]]) -> None:
    for step in steps:
        step()


def plain_copy(device: Device, size: int, passes: int = 1, laps: int = 1) -> Trial:
    """Copy back and forth by the faster of a kernel and the runtime's own copy.

    Like a pipe's packets, the data walks through buffers that are `laps` times its size.
    """
    source, target = device.buffer(size * laps), device.output(size * laps // 4, np.uint32)
    make_words = word_maker(device, source, size)
    stops = [((source, target.buffer)[n % 2], n // 2 % laps * size) for n in range(passes + 1)]
    hops = list(pairwise(stops))

    def route(copy: Callable[..., Callable[[], None]]) -> Callable[[], None]:
        prepared = {hop: copy(device, *hop, size) for hop in dict.fromkeys(hops)}
        return partial(call_each, [prepared[hop] for hop in hops])

    def reset() -> None:
        target.poison()
        make_words()

    ways = {"copy kernel": route(copy_kernel), "runtime copy": route(runtime_copy)}
    way = device.fastest(f"copy {size} {passes} {laps}", ways, repeats=7)
    return Trial(
        ways[way],
        lambda: target.peek()[stops[-1][1] // 4 :],
        expected_words(device, size),
        bytes_moved=2 * size,
        reset=reset,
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
