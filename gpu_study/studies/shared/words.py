"""The test data of the copying studies: words that all differ, and say where they belong."""

import math

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ...opencl.device import Device
from ...opencl.launching import Launch
from ...opencl.pipe import ring_slots
from ...resources import KERNELS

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
    kernel = device.kernel(KERNELS / "words.h", "make_words", buffer, *numbers, **SCRAMBLE)
    return device.launcher(kernel, math.ceil(words / 64) * 64, 64)


def failures_in(device: Device, counter: cl.Buffer) -> int:
    count = np.empty(1, np.uint32)
    cl.enqueue_copy(device.queue, count, counter)
    return int(count[0])
