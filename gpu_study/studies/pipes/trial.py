"""Packets back and forth between two pipes, beside a plain copy."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ...definition import Trial
from ...device_info import DeviceInfo
from ...errors import Skip
from ...measure.calibration import fastest
from ...measure.checking import Wrong
from ...opencl.device import Device
from ...opencl.launching import Action, Launch, in_turn
from ...opencl.pipe import Pipe, ring_slots
from ...resources import KERNELS
from ..shared.copy import block_bytes, block_shape, plain_copy
from ..shared.words import POISON, SCRAMBLE, expected_words, failures_in
from . import PACKET_BYTES

GROUP = 64
GROUPS_PER_UNIT = (4, 5, 6, 10, 12, 32)
PASS_KERNEL = KERNELS / "pipe_pass.cl"
SUB_GROUP_PROBE = """kernel void probe(read_only pipe int p) {
    sub_group_commit_read_pipe(p, sub_group_reserve_read_pipe(p, 1)); }"""


def passes_and_laps(info: DeviceInfo, size: int) -> tuple[int, int]:
    """An odd number of passes, and how many times the data each pipe can hold.

    Intel's CPU runtime corrupts its heap when a pipe wraps. So where native pipes take part, every
    transport gets room for all passes, and all have the same footprint.
    """
    budget = 2**22 if info.is_cpu else 2**29 if info.native_pipes else 2**32
    passes = 2 ** min(max(round(math.log2(budget / size)), 1), 6) - 1
    return passes, (passes + 1) // 2 if info.native_pipes else 1


def geometry(info: DeviceInfo, mode: str, size: int, dtype: str) -> tuple[dict[str, int], set[int]]:
    """The pass kernel's shape, and the numbers of work-groups worth trying. Both transports alike.

    A GPU is quickest with just too few work-items to swamp the cursors: atomics that queue up
    hold back the packets behind them.
    """
    if mode == "bulk":
        shape = block_shape(info)
        return shape | {"LOOPS": False}, {math.ceil(size / block_bytes(shape))}
    groups = math.ceil(size / (PACKET_BYTES[dtype] * GROUP))
    shape = {"LANES": GROUP, "DEPTH": 1, "LOOPS": not info.is_cpu}
    if info.is_cpu:
        return shape, {groups}
    return shape, {min(groups, each * info.compute_units) for each in GROUPS_PER_UNIT}


class PipePair:
    """Two pipes, and the untimed kernels that fill, empty and check them."""

    def __init__(
        self, device: Device, native: bool, dtype: str, packets: int, capacity: int
    ) -> None:
        self.device, self.packets, self.capacity = device, packets, capacity
        self.defines = {"T": dtype, "NATIVE": native}
        self.failures = device.upload(np.zeros(1, np.uint32))  # never reset: every sample counts
        self.counts = device.output(2, np.uint32)
        self.sorted = device.output(packets * PACKET_BYTES[dtype] // 4, np.uint32)
        self.source, self.target = self.make(PACKET_BYTES[dtype])
        self.is_used = False
        self.fill_source = self.end("fill", self.source, packets, np.uint32(0))
        self.poison_target = self.end("fill", self.target, capacity, np.uint32(POISON))

    def make(self, packet_bytes: int) -> list[cl.MemoryObject]:
        pipes = [Pipe(self.device.queue, f"V{packet_bytes}", self.capacity) for _ in "ab"]
        self.rewinds: list[Action] = [pipe.reset for pipe in pipes]
        return [pipe.buffer for pipe in pipes]

    def ends_kernel(self, name: str, *args: object) -> tuple[cl.Kernel, int, int]:
        lanes, block = (1, 4096) if self.device.info.is_cpu else (256, 2048)
        shape = {"LANES": lanes, "BLOCK": block, **self.defines, **SCRAMBLE}
        return self.device.kernel(KERNELS / "pipe_ends.cl", name, *args, **shape), lanes, block

    def end(self, name: str, pipe: cl.MemoryObject, packets: int, last: object) -> Launch:
        kernel, lanes, block = self.ends_kernel(name, pipe, np.uint32(packets), self.failures, last)
        return self.device.launcher(kernel, math.ceil(packets / block) * lanes, lanes)

    def single(self, name: str, *args: object) -> Launch:
        return self.device.launcher(self.ends_kernel(name, *args)[0], 1, 1)

    def reset(self) -> None:
        rewind_source, rewind_target = self.rewinds
        if self.is_used:
            rewind_source()
            rewind_target()
        self.is_used = True
        self.poison_target()
        rewind_target()
        self.fill_source()

    def drained(self) -> NDArray[np.uint32]:
        for which, pipe in enumerate((self.source, self.target)):
            self.single("count", pipe, self.counts, np.uint32(which))()
        left, arrived = self.counts()
        if left or arrived != self.packets:
            raise Wrong(f"of {self.packets:,} packets, {arrived:,} arrived and {left:,} stayed")
        self.end("drain", self.target, self.packets, self.sorted)()
        if failed := failures_in(self.device, self.failures):
            raise Wrong(f"pipe operations failed in {failed:,} work-items")
        return self.sorted.peek()


class NativePair(PipePair):
    """Reused from sample to sample: a new pipe would pay for its page faults in the timed region.

    Intel's ring has one slot more than its capacity, and that slot lies outside its memory. A
    launch ends just before it, and a reservation that touches no packet steps over it.
    """

    def make(self, packet_bytes: int) -> list[cl.MemoryObject]:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.HOST_NO_ACCESS
        pipes = [cl.Pipe(self.device.context, flags, packet_bytes, self.capacity, ()) for _ in "ab"]
        steps = ("discard", "skip_slot", "discard")
        self.rewinds = [in_turn([self.single(name, pipe) for name in steps]) for pipe in pipes]
        return [*pipes]


def require_support(device: Device, native: bool, mode: str) -> None:
    if native and not device.info.native_pipes:
        raise Skip("the runtime has no native pipes")
    if mode == "sub_group" and not device.info.sub_groups:
        raise Skip("the runtime has no sub-groups")
    probe = partial(builds, device, SUB_GROUP_PROBE)
    if native and mode == "sub_group" and not device.calibrated("sub-group pipes build", probe):
        raise Skip("the runtime's sub-group pipe functions do not build")


def builds(device: Device, source: str) -> bool:
    try:
        device.kernel(source, "probe")
    except cl.Error:
        return False
    return True


def through_pipes(
    device: Device, native: bool, mode: str, dtype: str, size: int, passes: int, laps: int
) -> Trial:
    packets = size // PACKET_BYTES[dtype]
    pair = (NativePair if native else PipePair)(device, native, dtype, packets, packets * laps)
    shape, group_counts = geometry(device.info, mode, size, dtype)
    defines = {mode.upper(): 1, **shape, **pair.defines}

    kernels = [
        device.kernel(PASS_KERNEL, "pass", *ends, np.uint32(packets), pair.failures, **defines)
        for ends in ((pair.source, pair.target), (pair.target, pair.source))
    ]

    def all_passes(groups: str) -> Action:
        lanes = shape["LANES"]
        there, back = (device.launcher(kernel, int(groups) * lanes, lanes) for kernel in kernels)
        return in_turn([there, *[back, there] * (passes // 2)])

    key, counts = f"groups {native} {mode} {dtype} {size}", map(str, sorted(group_counts))
    groups = fastest(device, key, counts, all_passes, 1, pair.reset)
    return Trial(
        all_passes(groups),
        pair.drained,
        expected_words(device, size),
        bytes_moved=2 * size,
        reset=pair.reset,
        poison=pair.sorted.poison,  # the pipes themselves are poisoned by every reset
        passes=passes,
    )


def pipes(device: Device, transport: str, mode: str, dtype: str, size: int) -> Trial:
    passes, laps = passes_and_laps(device.info, size)
    facts = {"capacity": size * laps // PACKET_BYTES[dtype], "passes": passes}
    rings = []
    if transport != "buffer":
        require_support(device, transport == "native", mode)
        rings = [size, *[ring_slots(size * laps) + 4096] * 2]
    device.require(size * laps, size * laps, *rings, host=size * laps + ring_slots(size))
    copy = plain_copy(device, size, passes, laps)
    if transport == "buffer":
        return replace(copy, facts=copy.facts | facts)
    trial = through_pipes(device, transport == "native", mode, dtype, size, passes, laps)
    return replace(trial, facts=facts, baselines={"copy": copy})
