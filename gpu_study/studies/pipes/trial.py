"""Packets back and forth between two pipes, beside a plain copy."""

import math
from dataclasses import replace
from functools import partial

from ...axes import size_text
from ...device_info import DeviceInfo
from ...errors import Skip
from ...measure.calibration import fastest
from ...opencl.device import Device
from ...opencl.launching import Action
from ...opencl.pipe import CONTROL_WORDS, MOST_PARTS, PIECE_BYTES, ring_slots
from ...opencl.programs import BuildError, build
from ...resources import KERNELS
from ...trial import InTurn, Trial
from ..shared.copy import block_bytes, block_shape, outruns_the_host, plain_copy
from ..shared.kernels import kernel_of
from ..shared.words import first_words
from . import PACKET_BYTES
from .pairs import NativePair, PipePair

GROUP = 64
# A GPU is quickest with just too few work-items to swamp the cursors: atomics that queue up hold
# back the packets behind them. Several cursors bear more.
GROUPS_PER_CORE, UNORDERED_GROUPS_PER_CORE = (4, 5, 6, 10, 12, 32), (12, 24, 32, 96)
MOST_PASSES = 63
CPU_PACKETS = 2**16  # in one launch: each takes a core some tens of nanoseconds
SLOW_RESERVATIONS = 2**14  # in one launch: as many as the reference's largest pass makes
PASS_KERNEL = KERNELS / "pipe_pass.cl"
SUB_GROUP_PROBE = """kernel void probe(read_only pipe int p) {
    sub_group_commit_read_pipe(p, sub_group_reserve_read_pipe(p, 1)); }"""


def passes_and_laps(info: DeviceInfo, size: int, most_bytes: float = math.inf) -> tuple[int, int]:
    """An odd number of passes, and how many times the data each pipe can hold.

    Intel's CPU runtime corrupts its heap when a pipe wraps. So where native pipes take part, every
    transport gets room for all of its passes.
    """
    budget = 2**22 if info.is_cpu else 2**32
    if info.native_pipes:
        budget = min(budget, 2**29, info.memory // 32)
    doublings = round(math.log2(min(budget, most_bytes) / size))
    passes = min(2 ** max(doublings, 1) - 1, MOST_PASSES)
    return passes, (passes + 1) // 2 if info.native_pipes else 1


def pass_shape(info: DeviceInfo, mode: str) -> dict[str, int]:
    if mode == "bulk":
        return block_shape(info) | {"LOOPS": False}
    return {"LANES": info.group_size(GROUP), "DEPTH": 1, "LOOPS": not info.is_cpu}


def group_bytes(info: DeviceInfo, mode: str, dtype: str) -> int:
    """What a work-group moves at a time."""
    shape = pass_shape(info, mode)
    return block_bytes(shape) if mode == "bulk" else shape["LANES"] * PACKET_BYTES[dtype]


def is_slow_native(info: DeviceInfo, transport: str) -> bool:
    return transport == "native" and info.ways.slow_native_reservations


def most_bytes_in_a_launch(info: DeviceInfo, transport: str, mode: str, dtype: str) -> float:
    if is_slow_native(info, transport):
        return SLOW_RESERVATIONS * group_bytes(info, mode, dtype)
    return CPU_PACKETS * PACKET_BYTES[dtype] if info.is_cpu and mode != "bulk" else math.inf


def group_counts(info: DeviceInfo, transport: str, mode: str, dtype: str, size: int) -> list[int]:
    """The numbers of work-groups that are worth trying."""
    needed = math.ceil(size / group_bytes(info, mode, dtype))
    if not pass_shape(info, mode)["LOOPS"]:
        return [needed]
    if transport == "unordered":  # as many for each part
        counts = [
            math.ceil(each * info.cores / MOST_PARTS) * MOST_PARTS
            for each in UNORDERED_GROUPS_PER_CORE
        ]
    elif is_slow_native(info, transport):  # every further contender slows all the others
        counts = [info.cores, GROUPS_PER_CORE[0] * info.cores]
    else:
        counts = [each * info.cores for each in GROUPS_PER_CORE]
    return sorted({min(count, needed) for count in counts})


def require_support(device: Device, transport: str, mode: str) -> None:
    native = transport == "native"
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
    except BuildError:
        return False
    return True


def through_pipes(
    device: Device, transport: str, mode: str, dtype: str, size: int, passes: int, laps: int
) -> Trial:
    packets = size // PACKET_BYTES[dtype]
    block = max(PIECE_BYTES, group_bytes(device.info, mode, dtype)) // PACKET_BYTES[dtype]
    pair_type = NativePair if transport == "native" else PipePair
    pair = pair_type(device, transport, dtype, packets, laps, block)
    shape = pass_shape(device.info, mode)
    macros = {mode.upper(): 1, "PIPE_ORDERED": transport != "unordered", **shape, **pair.macros}
    program = build(device.context, PASS_KERNEL, **macros)
    kernels = [
        kernel_of(device, program, "pass", *ends, packets, pair.failures)
        for ends in ((pair.source, pair.target), (pair.target, pair.source))
    ]

    def all_passes(groups: str) -> Action:
        lanes = shape["LANES"]
        there, back = (device.launcher(kernel, int(groups) * lanes, lanes) for kernel in kernels)
        round_trips = [back, there] * (passes // 2)
        return InTurn([pair.note_use, there, *round_trips])

    counts = map(str, group_counts(device.info, transport, mode, dtype, size))
    key = f"groups {transport} {mode} {dtype} {size}"
    on_device = outruns_the_host(device.info, size)
    groups = fastest(device, key, counts, all_passes, 2 if on_device else 1, pair.reset, on_device)
    return Trial(
        all_passes(groups),
        pair.drained,
        first_words(size),
        bytes_moved=2 * size * passes,
        reset=pair.reset,
        poison=pair.poison,  # the pipes themselves are poisoned by every reset
        passes=passes,
        queues=[device.queue],
        cold=False,
        facts={"capacity": pair.capacity, "passes": passes},
    )


def pipes(device: Device, transport: str, mode: str, dtype: str, size: int) -> Trial:
    copy_passes, copy_laps = passes_and_laps(device.info, size)
    facts = {"last_cache": device.info.last_cache}
    # Where only long passes could have the device's clock, all stay on the host's.
    device_clock = not device.info.ways.waits_on_the_host
    copy_buffers = [size * copy_laps] * 2
    if transport == "buffer":
        device.require(*copy_buffers)
        copy = plain_copy(device, size, copy_passes, copy_laps)
        facts |= {"capacity": size * copy_laps // PACKET_BYTES[dtype], "passes": copy_passes}
        return replace(copy, facts=copy.facts | facts, device_clock=device_clock)

    require_support(device, transport, mode)
    most = most_bytes_in_a_launch(device.info, transport, mode, dtype)
    if is_slow_native(device.info, transport) and size > most:
        raise Skip(f"above {size_text(int(most))}, this driver's native pipes could take seconds")
    passes, laps = passes_and_laps(device.info, size, most)
    ring = ring_slots(size * laps) + 4 * CONTROL_WORDS * MOST_PARTS
    device.require(*copy_buffers, ring, ring, size)
    copy = plain_copy(device, size, copy_passes, copy_laps)
    trial = through_pipes(device, transport, mode, dtype, size, passes, laps)
    return replace(
        trial,
        facts=trial.facts | facts,
        baselines={"copy": copy},
        device_clock=device_clock,
        device_baselines=["copy"],
    )
