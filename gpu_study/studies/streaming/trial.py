"""A producer and a consumer, together and in turn."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...definition import Trial
from ...errors import Skip
from ...measure.checking import Wrong
from ...opencl import buffers
from ...opencl.device import Device
from ...opencl.launching import Launch
from ...opencl.pipe import Pipe, ring_slots
from ...resources import KERNELS
from ..shared.copy import block_bytes, block_shape, plain_copy
from ..shared.words import expected_words, failures_in, word_maker
from . import PACKET, SMALLEST_CAPACITY

ROOMY_CAPACITY = 2**23
STREAM_KERNEL = KERNELS / "stream.cl"


def layout(device: Device, capacity: int | None) -> dict[str, int]:
    shape = block_shape(device.info)
    if capacity and not device.info.is_cpu:
        # With few work-groups, each must keep more loads in flight, as far as the ring has room.
        shape["DEPTH"] = 16 if capacity >= ROOMY_CAPACITY else 8
    return shape | {"KEEP_IN_CACHE": bool(capacity) and device.compute_capability >= 8}


def through_pipe(device: Device, size: int, capacity: int | None) -> Trial:
    """With no capacity, the kernels take turns through a pipe that holds all of the data."""
    together, shape = capacity is not None, layout(device, capacity)
    block, packets = block_bytes(shape) // PACKET, size // PACKET
    blocks = math.ceil(packets / block)
    slots = capacity // PACKET if capacity else blocks * block
    # So few that both kernels fit the device: a GPU's unit holds a group of each, a core only one.
    resident = device.info.compute_units // (2 if device.info.is_cpu else 1)
    groups = min(blocks, resident) if together else blocks
    pipe = Pipe(device.queue, f"V{PACKET}", slots, together, block if together else 1)
    source, target = device.buffer(size), device.output(size // 4, np.uint32)
    failures = device.upload(np.zeros(1, np.uint32))
    word_maker(device, source, size)()

    def side(name: str, data: object) -> Launch:
        arguments = (data, pipe, np.uint32(0), failures)
        kernel = device.kernel(STREAM_KERNEL, name, *arguments, **pipe.macros, **shape)
        queue = device.new_queue() if together else device.queue
        launch = Launch(queue, kernel, groups * shape["LANES"], shape["LANES"])
        launch()  # with no packets: a driver may compile now, for longer than the other side waits
        device.wait()
        kernel.set_arg(2, np.uint32(packets))
        return launch

    sides = [side("produce", source), side("consume", target)]

    def launch() -> None:
        for one in sides:
            one()
            one.queue.flush()

    def reset() -> None:
        if pipe.state().stalled:
            raise Skip("the device did not run the producer and the consumer at the same time")
        pipe.reset()

    def poison() -> None:
        reset()
        buffers.poison(device, pipe.buffer)
        pipe.reset()
        target.poison()

    def arrived() -> NDArray[np.uint32]:
        state = pipe.state()
        reset()
        if failures_in(device, failures) or state.packets or state.read < packets:
            raise Wrong(f"pipe operations failed, or the data did not pass the pipe: {state}")
        return target.peek()

    expected, queues = expected_words(device, size), [one.queue for one in sides]
    return Trial(launch, arrived, expected, 2 * size, reset=reset, poison=poison, queues=queues)


def streaming(device: Device, capacity: int, size: int) -> Trial:
    if device.info.compute_units < 2:
        raise Skip("one compute unit cannot run both kernels at once")
    rings = (2 * capacity, ring_slots(size) + SMALLEST_CAPACITY)
    device.require(*[size] * 6, *rings, host=size + ring_slots(size))
    baselines = {
        "sequence": through_pipe(device, size, None),
        "copy": plain_copy(device, size),
    }
    return replace(through_pipe(device, size, capacity), baselines=baselines)
