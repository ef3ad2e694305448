import os

os.environ["PYOPENCL_NO_CACHE"] = "1"  # as in the worker, and before pyopencl is imported

import re
import shutil

import pytest
from helpers import FROZEN
from hypothesis import settings

import gpu_study as gs
from gpu_study.opencl.device import Device
from gpu_study.opencl.probe import all_devices

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

DEVICES = {info.identity: (info, device) for info, device in all_devices()}

# Tests whose outcome no other load can change, unless they are marked `alone` or start a run.
SIDE_BY_SIDE = re.compile(
    r"tests/(store/|reading/|test_notebook.py|opencl/test_(pipe|programs).py"
    r"|studies/test_(gemm|latency|peak|pipes|tensor_cores|vadd)(_reading)?.py)"
)


def pytest_itemcollected(item):
    if not SIDE_BY_SIDE.match(item.nodeid) or "run" in item.fixturenames:
        item.add_marker("alone")


@pytest.fixture(scope="session", params=DEVICES.values(), ids=lambda pair: pair[0].platform)
def opened(request):
    return Device(*request.param)


@pytest.fixture
def device(opened):
    """Each device of this machine, opened in the test's own process."""
    yield opened
    opened.end_case()
    opened.calibration.clear()


@pytest.fixture
def run(tmp_path):
    """gs.run with small settings, through a real worker."""

    def small_run(*studies, **options):
        defaults = {
            "device": "pocl",
            "results": tmp_path / "results",
            "rounds": 2,
            "progress": False,
        }
        return gs.run(*studies, **defaults | options)

    return small_run


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "run")
