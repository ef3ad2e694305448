"""The test data of the copying studies: words that all differ, and say where they belong."""

import math
from collections.abc import Callable

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ...measure.checking import Wrong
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
BLOCK_WORDS, HOST_CHECKED = 2**14, 2**10


def scrambled(count: int) -> NDArray[np.uint32]:
    words = np.empty(count, np.uint32)
    for start in range(0, count, CHUNK):
        end = min(start + CHUNK, count)
        mixed = np.arange(start + SEED, end + SEED, dtype=np.uint32) * FIRST_FACTOR
        mixed ^= mixed >> 16
        words[start:end] = ~(mixed * SECOND_FACTOR)
    return words


def expected_words(device: Device, size: int) -> NDArray[np.uint32]:
    count = ring_slots(size // 4)
    return device.cached(("words", count), lambda: scrambled(count))[: size // 4]


def first_words(size: int) -> NDArray[np.uint32]:
    """What a `word_checker` must return."""
    return scrambled(min(size // 4, HOST_CHECKED))


def in_blocks(device: Device, kernel: cl.Kernel, blocks: int) -> Launch:
    """Launch an untimed kernel that takes groups of any size. A CPU core does best alone."""
    lanes = (
        1 if device.info.is_cpu else device.info.group_size(min(256, device.largest_group(kernel)))
    )
    return device.launcher(kernel, blocks * lanes, lanes)


def over_words(device: Device, name: str, buffer: cl.Buffer, size: int, *rest: object) -> Launch:
    count = size // 4
    macros = {"BLOCK": BLOCK_WORDS, "ALONE": device.info.is_cpu, **SCRAMBLE}
    kernel = device.kernel(KERNELS / "words.cl", name, buffer, np.uint32(count), *rest, **macros)
    return in_blocks(device, kernel, math.ceil(count / BLOCK_WORDS))


def word_maker(device: Device, buffer: cl.Buffer, size: int, poison: bool = False) -> Launch:
    return over_words(device, "make_words", buffer, size, np.uint32(POISON if poison else 0))


def word_checker(
    device: Device, buffer: cl.Buffer, size: int, offset: int = 0
) -> Callable[[], NDArray[np.uint32]]:
    """A Trial's `result`. It checks every word on the device, where a gigabyte takes no time.

    It returns the first words, and the host holds those against `first_words`: so the device
    cannot agree with itself on wrong data.
    """
    count, tally = size // 4, device.buffer(8)
    check = over_words(device, "check_words", buffer, size, np.uint64(offset // 4), tally)

    def checked() -> NDArray[np.uint32]:
        found = np.array([0, POISON], np.uint32)
        cl.enqueue_copy(device.queue, tally, found)
        check()
        cl.enqueue_copy(device.queue, found, tally)
        right, first_wrong = found.tolist()
        if right != count:
            raise Wrong(
                f"{count - right:,} of {count:,} words differ, from word {first_wrong:,} on"
            )
        first = np.empty(min(count, HOST_CHECKED), np.uint32)
        cl.enqueue_copy(device.queue, first, buffer, src_offset=offset)
        return first

    return checked


def failures_in(device: Device, counter: cl.Buffer) -> int:
    count = np.empty(1, np.uint32)
    cl.enqueue_copy(device.queue, count, counter)
    return int(count[0])
