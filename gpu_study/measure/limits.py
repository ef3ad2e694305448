"""Rates that no device of this size can reach, from any cache and with any unit."""

from statistics import median

from .. import host
from ..device_info import DeviceInfo
from ..store.folder import Record
from ..trial import MAIN

# Per core and cycle: two 64-byte loads and a store, and two 512-bit multiply-adds of halves.
CPU_CYCLE = {"bytes_moved": 192, "flops": 128}
CPU_HERTZ = 6e9  # drivers report the base clock, or none
# Per compute unit and cycle: the widest local memory, and matrix units on 8-bit numbers.
GPU_CYCLE = {"bytes_moved": 256, "flops": 16_384}
GPU_MHZ, BOOST = 3000, 1.25  # for a driver that reports no clock, and above the one reported


def highest_rates(info: DeviceInfo) -> dict[str, float]:
    """Bytes and flops per second. A study may have the host do the work, so that counts too."""
    if info.type == "accelerator":
        return {}
    cpu_cycles = max(host.usable_cores(), info.compute_units if info.is_cpu else 0) * CPU_HERTZ
    gpu_hertz = (info.clock_mhz or GPU_MHZ) * BOOST * 1e6
    gpu_cycles = 0 if info.is_cpu else info.compute_units * gpu_hertz
    return {
        amount: max(cpu_cycles * CPU_CYCLE[amount], gpu_cycles * GPU_CYCLE[amount])
        for amount in CPU_CYCLE
    }


def is_impossible(record: Record, highest: dict[str, float]) -> bool:
    clocks = [record.get(key, {}).get(MAIN) for key in ("samples", "device_samples")]
    seconds = min((median(samples) for samples in clocks if samples), default=float("inf"))
    facts = record.get("facts", {})
    return any(facts.get(amount, 0) > rate * seconds for amount, rate in highest.items())
