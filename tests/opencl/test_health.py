import pytest

from gpu_study.opencl import health


def test_a_sound_runtime_has_no_fault(device):
    assert health.fault_of(device.info.identity) == ""


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("= count;", "= count + 1;", "gives a wrong result"),
        ("void count(", "void other(", "cannot run a trivial kernel"),
    ],
)
def test_a_runtime_that_spoils_a_trivial_kernel_has_one(device, monkeypatch, old, new, fault):
    monkeypatch.setattr(health, "COUNTING", health.COUNTING.replace(old, new))
    assert fault in health.fault_of(device.info.identity)
