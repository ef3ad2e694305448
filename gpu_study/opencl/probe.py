"""Asks the drivers what devices they have."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import pyopencl as cl

from ..device_info import DeviceInfo
from .command_buffer import has_command_buffers
from .engines import split
from .loader import device_query

PCI_BUS_INFO, SUB_GROUP_SIZES_INTEL, PIPE_SUPPORT = 0x410F, 0x4108, 0x1071
PCI_BUS_NV, PCI_SLOT_NV, WARP_SIZE_NV, WAVEFRONT_WIDTH_AMD = 0x4008, 0x4009, 0x4003, 0x4043
NVIDIA_QUERIES = "cl_nv_device_attribute_query"


@cache
def all_devices() -> list[tuple[DeviceInfo, cl.Device]]:
    found: list[tuple[DeviceInfo, cl.Device]] = []
    with suppress(cl.Error):  # how a loader says that it has no platform
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # one driver that refuses must not hide the others
                found += devices_of(platform)
    return found


def devices_of(platform: cl.Platform) -> Iterator[tuple[DeviceInfo, cl.Device]]:
    for position, device in enumerate(platform.get_devices()):
        yield describe(device, position), device


def describe_all() -> list[DeviceInfo]:
    return [info for info, _ in all_devices()]


def describe(device: cl.Device, position: int) -> DeviceInfo:
    extensions = set(device.extensions.split())
    tree = split(device)
    engines = tree.engines()
    kinds = {cl.device_type.GPU: "gpu", cl.device_type.CPU: "cpu"}
    out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    return DeviceInfo(
        name=device.name.strip(),
        platform=device.platform.name.strip().replace("Portable Computing Language", "PoCL"),
        vendor=device.vendor.strip(),
        type=next((name for bit, name in kinds.items() if device.type & bit), "accelerator"),
        driver=device.driver_version.strip(),
        opencl=device.version.split()[1],
        position=position,
        pci=pci_address(device, extensions),
        vendor_id=device.vendor_id,
        compute_units=device.max_compute_units,
        clock_mhz=device.max_clock_frequency,
        memory=device.global_mem_size,
        max_allocation=device.max_mem_alloc_size,
        cache=device.global_mem_cache_size,
        local_memory=device.local_mem_size,
        max_group_size=device.max_work_group_size,
        max_item_sizes=list(device.max_work_item_sizes),
        sub_group_sizes=sub_group_sizes(device, extensions),
        unified_memory=any(device_query(device, cl.device_info.HOST_UNIFIED_MEMORY)),
        fp64="cl_khr_fp64" in extensions,
        out_of_order=bool(device.queue_properties & out_of_order),
        native_pipes=device.version.startswith("OpenCL 2.")
        or any(device_query(device, PIPE_SUPPORT)),
        sub_groups=bool(extensions & {"cl_khr_subgroups", "cl_intel_subgroups", NVIDIA_QUERIES}),
        command_buffers=has_command_buffers(device),
        compute_engines=sum(engine.computes for engine in engines),
        copy_engines=sum(not engine.computes for engine in engines),
        tree=list(tree.lines()),
    )


def number(device: cl.Device, key: int) -> int:
    return int.from_bytes(device_query(device, key), "little")


def pci_address(device: cl.Device, extensions: set[str]) -> str:
    if "cl_khr_pci_bus_info" in extensions:
        domain, bus, slot, function = struct.unpack("4I", device_query(device, PCI_BUS_INFO))
        return f"{domain:04x}:{bus:02x}:{slot:02x}.{function}"
    if NVIDIA_QUERIES in extensions:
        return f"{number(device, PCI_BUS_NV):02x}:{number(device, PCI_SLOT_NV):02x}"
    return ""


def sub_group_sizes(device: cl.Device, extensions: set[str]) -> list[int]:
    if "cl_intel_required_subgroup_size" in extensions:
        return [
            size for (size,) in struct.iter_unpack("N", device_query(device, SUB_GROUP_SIZES_INTEL))
        ]
    widths = {NVIDIA_QUERIES: WARP_SIZE_NV, "cl_amd_device_attribute_query": WAVEFRONT_WIDTH_AMD}
    return [number(device, key) for extension, key in widths.items() if extension in extensions]
