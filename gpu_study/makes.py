"""What differs between makes of GPU and between their drivers, where no query tells it."""

import re
from dataclasses import dataclass

MAKES = {0x10DE: "nvidia", 0x1002: "amd", 0x8086: "intel"}  # by PCI vendor id
MIB = 2**20


@dataclass(frozen=True)
class Ways:
    """The defaults are those of a CPU runtime."""

    # Floats per operand that the full fp32 rate needs. AMD's recent GPUs do two at a time.
    fp32_lanes: int = 1
    # A work-item has room for about 16 sums, and spills any more to memory.
    few_registers: bool = False
    # Native pipes reserve in a compare-and-swap loop: n contenders take about n² steps.
    slow_native_reservations: bool = False
    # A kernel that waits for a user event is followed by a stall, so a held batch runs in turn.
    stalls_behind_user_events: bool = False
    # Kernels work on an ALLOC_HOST_PTR buffer where it lies, in the host's memory.
    maps_host_memory: bool = False
    # A driver's thread waits for another queue's event, and only then sends what lies behind it.
    waits_on_the_host: bool = False
    # It also waits for each profiled kernel, so those never run back to back.
    profiles_in_turn: bool = False


def ways_of(make: str, platform: str, unified_memory: bool) -> Ways:
    is_rocm = make == "amd" and platform.startswith("AMD")
    is_rusticl = platform.lower().startswith("rusticl")
    return Ways(
        fp32_lanes=2 if make == "amd" else 1,
        few_registers=make == "intel",
        slow_native_reservations=is_rocm,
        stalls_behind_user_events=make == "intel" and platform.startswith("Intel"),
        maps_host_memory=unified_memory or is_rocm,
        waits_on_the_host=is_rocm or is_rusticl,
        profiles_in_turn=is_rusticl,
    )


def lanes_per_unit(make: str, architecture: str, sub_group_sizes: list[int]) -> int:
    """About how many floats one compute unit multiplies in a cycle: enough to rank GPUs by."""
    if make == "nvidia":
        return 64 if architecture in ("sm_60", "sm_70", "sm_75", "sm_80") else 128
    if make == "amd":  # from gfx10 on, ROCm counts pairs of units
        return 128 if architecture.startswith("gfx1") else 64
    if make == "intel":  # a unit is one vector engine
        return min(sub_group_sizes, default=8)
    return 16


def cache_bound(architecture: str, memory: int) -> int:
    """A size that a GPU's last cache does not pass, for drivers that report only the first level.

    No card has more cache than 1/128 of its memory, or than the MI300's 256 MiB.
    """
    if re.match(r"gfx(8|90|101)", architecture):  # before AMD added a third level
        return 8 * MIB
    return min(memory // 128, 256 * MIB)
