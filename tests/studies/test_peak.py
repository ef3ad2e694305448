import pytest
from helpers import assert_wrong, edit, measure

from gpu_study.opencl.device import Device
from gpu_study.studies.peak import trial as peak


def test_peak_counts_only_the_steps_taken(device: Device, monkeypatch: pytest.MonkeyPatch) -> None:
    measure(device, peak.fp32)
    edit(monkeypatch, "peak_fp32.cl", "k < steps", "k < steps - 1")
    assert_wrong(device, peak.fp32)


def test_the_memory_ceiling_is_a_checked_copy(device):
    assert measure(device, peak.peak, "memory")["facts"]["bytes_moved"] >= 2**27
