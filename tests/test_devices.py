"""Listing and choosing devices, and what is sent to hardware that has queue families."""

import json
import os
import shutil
import struct
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest
from helpers import cli

import gpu_study as gs
from gpu_study import discovery
from gpu_study.opencl import engines, patterns
from gpu_study.opencl.probe import describe_all
from gpu_study.studies import busy, overlap


@pytest.fixture
def node():
    base = replace(describe_all()[0], native_pipes=False, unified_memory=False)
    card = replace(base, type="gpu", platform="NVIDIA CUDA", name="NVIDIA H100", compute_units=132)
    found = [
        replace(base, type="cpu", platform="PoCL", name="cpu-skylake-Intel(R) Xeon(R)"),
        replace(
            base, type="cpu", platform="Intel(R) OpenCL", name="Intel(R) Xeon(R)", native_pipes=True
        ),
        replace(card, position=1, pci="0000:b1:00.0"),
        replace(card, position=0, pci="0000:17:00.0"),
    ]
    return found + found[:1]


@pytest.mark.parametrize(
    ("typed", "index"),
    [
        (None, 0),
        ("GPU", 0),
        (1, 1),
        ("b1:00", 1),
        ("cpu", 2),
        ("intel", 2),
        (" PoCL ", 3),
        ("portable", 3),
    ],
)
def test_a_device_is_found_by_what_people_call_it(node, monkeypatch, typed, index):
    monkeypatch.setattr(discovery, "ask_loader", lambda env: node)
    found = discovery.list_devices({})
    assert [info.platform[:4] for info in found] == ["NVID", "NVID", "Inte", "PoCL"]
    assert discovery.select(found, typed) == [found[index]]


def test_an_ambiguous_name_lists_its_matches(node):
    with pytest.raises(gs.StudyError, match=r"several.*2 NVIDIA H100.*3 NVIDIA H100"):
        discovery.select(node[:4], "h100")


def test_the_command_and_the_frame_list_the_same_devices():
    listed = json.loads(cli("devices", "--json").stdout)
    assert [one["name"] for one in listed] == list(gs.devices().name)
    assert "compute units" in cli("devices").stdout


@pytest.fixture
def vendors(tmp_path):
    """A folder of drivers for the loader, and an environment in which it is the only one."""
    if list(discovery.Path(cl.__file__).with_name(".libs").glob("*.icd")):
        pytest.skip("pyopencl's wheel always adds its own PoCL")
    (tmp_path / "vendors").mkdir()
    return tmp_path / "vendors", os.environ | {"OCL_ICD_VENDORS": str(tmp_path / "vendors")}


def test_no_device_at_all_exits_2_with_advice(vendors, tmp_path):
    done = cli("report", env=vendors[1], cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("No OpenCL device was found")
    assert not (tmp_path / "results").exists()


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_a_driver_that_crashes_does_not_hide_the_others(vendors, tmp_path):
    folder, env = vendors
    source = b"#include <stdlib.h>\n__attribute__((constructor)) void fall(void) { abort(); }"
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-o", tmp_path / "bad.so"], input=source, check=True
    )
    (folder / "bad.icd").write_text(f"{tmp_path}/bad.so\n")
    shutil.copy(next(file for file in discovery.driver_files() if "pocl" in file.name), folder)
    done = cli("run", "vadd", "-a", "size=4K", "--rounds", 1, env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "bad.icd is broken" in done.stderr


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
