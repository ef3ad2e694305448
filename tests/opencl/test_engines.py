import struct
from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest

from gpu_study.opencl import engines, patterns
from gpu_study.studies.overlap import trial as overlap
from gpu_study.studies.shared import busy


def family(capabilities, count, name):
    return struct.pack("=QQI", 3, capabilities, count) + name.ljust(64, b"\0") + bytes(4)


def fake(units, children=()):
    by_domain = cl.device_partition_property.BY_AFFINITY_DOMAIN

    def create_sub_devices(properties):
        assert properties == [0x1088, 1 << 5]  # by the next partitionable affinity domain
        return children

    return SimpleNamespace(
        extensions="cl_khr_fp64 cl_intel_command_queue_families",
        max_compute_units=units,
        partition_properties=[by_domain] if children else [0],
        create_sub_devices=create_sub_devices,
    )


@pytest.fixture
def families(monkeypatch):
    records = family(0, 2, b"ccs") + family(1 << 8, 1, b"bcs") + family(1 << 26, 1, b"rcs")
    assert len(records) == 3 * 88
    monkeypatch.setattr(engines, "device_query", lambda device, key: {0x418B: records}[key])


def test_engines_are_found_on_the_leaves_of_nested_tiles(families):
    leaves = [fake(2), fake(3), fake(4)]
    tree = engines.split(fake(9, [fake(5, leaves[:2]), leaves[2]]))
    assert [engine.device for engine in tree.engines()] == [
        leaf for leaf in leaves for _ in range(4)
    ]
    assert [(one.name, one.computes) for one in tree.engines()[:4]] == [
        ("ccs 0", True),
        ("ccs 1", True),
        ("bcs 0", False),
        ("rcs 0", True),
    ]
    assert "      copy engine bcs 0" in tree.lines()


def test_queues_ask_for_their_family_and_index_together(device, families, monkeypatch):
    real = device.queue.device
    found = [replace(one, device=real) for one in engines.family_engines(fake(8))]
    monkeypatch.setitem(vars(device), "engines", found)
    monkeypatch.setitem(vars(device), "in_parts", device)
    sent, plain_queue = [], cl.CommandQueue

    def recording(context, target, properties):
        sent.append(properties)
        return plain_queue(context, target)

    recording.flush = plain_queue.flush
    monkeypatch.setattr(cl, "CommandQueue", recording)
    way = patterns.submit(device, "multiple_engine", busy.Tasks(device, 5, 1, 1).launches())
    assert way.mechanism == "3 queue-family engines"
    assert sent == [
        [0x1093, 0, 0x418C, kind, 0x418D, index] for kind, index in ((0, 0), (0, 1), (2, 0))
    ]

    monkeypatch.setattr(device, "info", replace(device.info, copy_engines=1))
    for choice, copier in (("copy", "bcs 0"), ("compute", "ccs 0")):
        assert [one.name for one in overlap.engines_for(device, choice)[1]] == [
            "ccs 0",
            copier,
            copier,
        ]
