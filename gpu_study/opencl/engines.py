"""A device's parts: sub-devices, and the engines behind Intel's queue families."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pyopencl as cl

from .loader import device_query

# From cl_intel_command_queue_families.
FAMILIES_QUERY, QUEUE_FAMILY, QUEUE_INDEX = 0x418B, 0x418C, 0x418D
FAMILY_RECORD = struct.Struct("=QQI64s4x")
RUNS_KERNELS, COPIES_BUFFERS = 1 << 26, 1 << 8


@dataclass
class Engine:
    device: cl.Device
    name: str
    computes: bool
    queue_properties: tuple[int, ...] = ()


def family_engines(device: cl.Device) -> list[Engine]:
    if "cl_intel_command_queue_families" not in device.extensions.split():
        return []
    engines = []
    records = FAMILY_RECORD.iter_unpack(device_query(device, FAMILIES_QUERY))
    for family, (_, capabilities, count, raw_name) in enumerate(records):
        name = raw_name.split(b"\0")[0].decode(errors="replace")
        computes = capabilities == 0 or bool(capabilities & RUNS_KERNELS)  # 0 means everything
        if computes or capabilities & COPIES_BUFFERS:
            engines += [
                Engine(
                    device, f"{name} {index}", computes, (QUEUE_FAMILY, family, QUEUE_INDEX, index)
                )
                for index in range(count)
            ]
    return engines


@dataclass
class Part:
    """A device or sub-device, with what it splits into."""

    device: cl.Device
    children: list["Part"]

    def engines(self) -> list[Engine]:
        # Only leaves count: a multi-tile root device ignores the choice of engine.
        if self.children:
            return [engine for child in self.children for engine in child.engines()]
        return family_engines(self.device) or [Engine(self.device, "sub-device", computes=True)]

    def lines(self, depth: int = 0) -> Iterator[str]:
        indent = "  " * depth
        kind = "sub-device" if depth else "device"
        yield f"{indent}{kind}, compute units: {self.device.max_compute_units}"
        for child in self.children:
            yield from child.lines(depth + 1)
        for engine in [] if self.children else family_engines(self.device):
            yield f"{indent}  {'compute' if engine.computes else 'copy'} engine {engine.name}"


def split(device: cl.Device) -> Part:
    """Split along the hardware's own borders; what has none, and no engines, into compute units."""
    how = cl.device_partition_property
    children = partition(
        device, [how.BY_AFFINITY_DOMAIN, cl.device_affinity_domain.NEXT_PARTITIONABLE]
    )
    if not children and not family_engines(device):
        children = partition(device, [how.EQUALLY, 1])
    return Part(device, [split(child) for child in children])


def partition(device: cl.Device, properties: list[int]) -> list[cl.Device]:
    try:
        if device.max_compute_units < 2 or properties[0] not in device.partition_properties:
            return []
        children = device.create_sub_devices(properties)
    except cl.Error:  # a device that does not split is normal
        return []
    return list(children) if len(children) > 1 else []
