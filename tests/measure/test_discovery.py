import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyopencl as cl
import pytest
from helpers import cli

import gpu_study as gs
from gpu_study.measure import discovery
from gpu_study.measure.choosing import select
from gpu_study.opencl.probe import describe_all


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
    found = discovery.in_order(node)
    assert [info.platform[:4] for info in found] == ["NVID", "NVID", "Inte", "PoCL"]
    assert select(found, typed) == [found[index]]


def test_an_ambiguous_name_lists_its_matches(node):
    with pytest.raises(gs.StudyError, match=r"several.*2 NVIDIA H100.*3 NVIDIA H100"):
        select(node[:4], "h100")


def test_the_command_and_the_frame_list_the_same_devices():
    listed = json.loads(cli("devices", "--json").stdout)
    assert [one["name"] for one in listed] == list(gs.devices().name)
    assert "compute units" in cli("devices").stdout


@pytest.fixture
def vendors(tmp_path):
    """A folder of drivers for the loader, and an environment in which it is the only one."""
    if list(Path(cl.__file__).with_name(".libs").glob("*.icd")):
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
    shutil.copy(next(Path(sys.prefix).glob("etc/OpenCL/vendors/pocl.icd")), folder)
    done = cli("run", "vadd", "-a", "size=4K", "--rounds", 1, env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "bad.icd is broken" in done.stderr
