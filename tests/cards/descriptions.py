"""What each card's driver answers and refuses, from its source or its published listings."""

import struct
from dataclasses import dataclass, field

from pyopencl import device_info as query

GIB, MIB, KIB = 2**30, 2**20, 2**10
GPU, OUT_OF_ORDER, PROFILING = 4, 1, 2


def uint(*numbers):
    return struct.pack(f"{len(numbers)}I", *numbers)


def ulong(*numbers):
    return struct.pack(f"{len(numbers)}Q", *numbers)


def text(words):
    return words.encode() + b"\0"


@dataclass
class Card:
    platform: str
    target: str  # as its offline compiler calls it
    name: str
    vendor_id: int
    version: str
    extensions: str
    units: int
    clock: int
    memory: int
    max_allocation: int
    cache: int
    local_memory: int = 64 * KIB
    largest_group: int = 1024
    out_of_order: bool = True
    pipes: bool = False  # ROCm's, which take one flag at most
    exclusive: bool = False  # one context at a time
    tiles: int = 1
    features: tuple[str, ...] = ("atomic_scope_device", "atomic_order_acq_rel")
    own_queries: dict[int, bytes] = field(default_factory=dict)

    def answers(self):
        features = (
            struct.pack("I64s", 3 << 22, f"__opencl_c_{name}".encode()) for name in self.features
        )
        return self.own_queries | {
            query.TYPE: ulong(GPU),
            query.NAME: text(self.name),
            query.VENDOR_ID: uint(self.vendor_id),
            query.VERSION: text(self.version),
            query.EXTENSIONS: text(self.extensions),
            query.MAX_COMPUTE_UNITS: uint(self.units),
            query.MAX_CLOCK_FREQUENCY: uint(self.clock),
            query.GLOBAL_MEM_SIZE: ulong(self.memory),
            query.MAX_MEM_ALLOC_SIZE: ulong(self.max_allocation),
            query.GLOBAL_MEM_CACHE_SIZE: ulong(self.cache),
            query.LOCAL_MEM_SIZE: ulong(self.local_memory),
            query.MAX_WORK_GROUP_SIZE: ulong(self.largest_group),
            query.MAX_WORK_ITEM_SIZES: ulong(*[self.largest_group] * 3),
            query.NATIVE_VECTOR_WIDTH_FLOAT: uint(1),
            query.HOST_UNIFIED_MEMORY: uint(False),
            query.QUEUE_PROPERTIES: ulong(PROFILING + OUT_OF_ORDER * self.out_of_order),
            query.PIPE_SUPPORT: uint(self.pipes),
            query.OPENCL_C_FEATURES: b"".join(features),
            query.PARTITION_PROPERTIES: ulong(0x1088 if self.tiles > 1 else 0),
        }


def amd(name, board, device_id, bus, wavefront, memory, **facts):
    return Card(
        platform="AMD Accelerated Parallel Processing",
        target=name.split(":")[0],
        name=name,
        vendor_id=0x1002,
        version="OpenCL 2.0 ",
        extensions="cl_khr_fp64 cl_khr_subgroups cl_amd_device_attribute_query",
        memory=memory,
        max_allocation=memory * 85 // 100,
        largest_group=256,
        out_of_order=False,
        pipes=True,
        features=(),
        own_queries={
            0x4034: uint(device_id),
            0x4037: uint(1) + bytes(17) + bytes([bus, 0, 0]),  # on PCIe: bus, slot, function
            0x4038: text(board),
            0x4043: uint(wavefront),
        },
        **facts,
    )


def intel(name, device_id, bus, eus_per_core, sub_group_sizes, families, **facts):
    records = [
        struct.pack("=QQI64s4x", 3, 1 << 8 if family == "bcs" else 0, count, family.encode())
        for family, count in families.items()
    ]
    return Card(
        platform="Intel(R) OpenCL Graphics",
        name=name,
        vendor_id=0x8086,
        version="OpenCL 3.0 NEO ",
        extensions="cl_khr_subgroups cl_intel_subgroups cl_intel_required_subgroup_size "
        "cl_intel_command_queue_families cl_intel_device_attribute_query cl_khr_pci_bus_info",
        own_queries={
            0x4108: ulong(*sub_group_sizes),
            0x410F: uint(0, bus, 0, 0),
            0x418B: b"".join(records),
            0x4251: uint(device_id),
            0x4254: uint(eus_per_core),
            0x4255: uint(8),  # threads per EU
        },
        **facts,
    )


def nvidia(name, major, minor, bus, memory, **facts):
    return Card(
        platform="NVIDIA CUDA",
        target=f"sm_{major}{minor}",
        name=name,
        vendor_id=0x10DE,
        version="OpenCL 3.0 CUDA",
        extensions="cl_khr_fp64 cl_nv_device_attribute_query cl_nv_create_buffer",
        memory=memory,
        max_allocation=memory // 4,
        local_memory=48 * KIB,
        features=(),
        own_queries={
            0x4000: uint(major),
            0x4001: uint(minor),
            0x4002: uint(65536),  # registers
            0x4003: uint(32),
            0x4008: uint(bus),
            0x4009: uint(0),
        },
        **facts,
    )


CARDS = {
    "mi250": amd(
        "gfx90a:sramecc+:xnack-",
        "AMD Instinct MI250X/MI250",
        device_id=0x740C,
        bus=0xC1,
        wavefront=64,
        units=104,
        clock=1700,
        memory=64 * GIB,
        cache=16 * KIB,
    ),
    "radeon": amd(
        "gfx1100",
        "Radeon RX 7900 XTX",
        device_id=0x744C,
        bus=0x0B,
        wavefront=32,
        units=48,
        clock=2371,
        memory=24 * GIB,
        cache=32 * KIB,
    ),
    "arc": intel(
        "Intel(R) Arc(TM) A380 Graphics",
        target="acm-g11",
        device_id=0x56A5,
        bus=0x03,
        eus_per_core=16,
        sub_group_sizes=[8, 16, 32],
        families={"ccs": 1, "bcs": 1},
        units=128,
        clock=2450,
        memory=6 * GIB,
        max_allocation=3 * GIB,
        cache=4 * MIB,
    ),
    "max": intel(
        "Intel(R) Data Center GPU Max 1550",
        target="pvc",
        device_id=0x0BD5,
        bus=0x18,
        eus_per_core=8,
        sub_group_sizes=[16, 32],
        families={"ccs": 4, "bcs": 1},
        units=1024,
        clock=1600,
        memory=128 * GIB,
        max_allocation=60 * GIB,
        cache=384 * MIB,
        local_memory=128 * KIB,
        tiles=2,
    ),
    "gtx1060": nvidia(
        "NVIDIA GeForce GTX 1060 3GB",
        major=6,
        minor=1,
        bus=0xE7,
        units=9,
        clock=1708,
        memory=3 * GIB,
        cache=432 * KIB,
        exclusive=True,
    ),
    "h100": nvidia(
        "NVIDIA H100 80GB HBM3",
        major=9,
        minor=0,
        bus=0xE8,
        units=132,
        clock=1980,
        memory=79 * GIB,
        cache=4224 * KIB,
    ),
    # No such card exists. It is small enough for two CPU cores to do all of its work.
    "tiny": Card(
        platform="Another",
        target="",
        name="Tiny GPU",
        vendor_id=0x1234,
        version="OpenCL 3.0 ",
        extensions="cl_khr_subgroups",
        units=2,
        clock=0,
        memory=GIB,
        max_allocation=GIB // 4,
        cache=0,
        local_memory=32 * KIB,
        largest_group=32,
    ),
}
