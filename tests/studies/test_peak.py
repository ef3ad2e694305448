from dataclasses import replace

import pytest
from helpers import assert_wrong, edit, measure

import gpu_study as gs
from gpu_study.studies.peak import trial as peak


def test_peak_counts_only_the_steps_taken(device, monkeypatch):
    device.calibration["peak fp32 steps"] = 64
    assert measure(device, peak.fp32)["facts"]["work"] == 64 / peak.FP32_STEPS
    edit(monkeypatch, "peak_fp32.cl", "k < steps", "k < steps - STEPS_PER_TURN")
    assert_wrong(device, peak.fp32)


@pytest.mark.parametrize(("seconds", "steps"), [(1.0, 32), (1e-6, 2**14)])
def test_only_a_slow_device_takes_fewer_steps(device, monkeypatch, seconds, steps):
    monkeypatch.setattr(peak, "least_seconds", lambda *_: seconds)
    assert peak.fp32(device).facts["work"] == steps / peak.FP32_STEPS


def test_the_memory_ceiling_is_a_checked_copy_beyond_the_caches(device):
    moved = measure(device, peak.peak, "memory")["facts"]["bytes_moved"]
    assert moved == 2 * peak.copy_size(device.info)
    assert moved >= 4 * device.info.last_cache > 0


def test_the_copy_grows_with_the_cache_and_is_never_shrunk_into_it(device, monkeypatch):
    large_cache = replace(device.info, last_cache=2**29, memory=2**30)
    assert peak.copy_size(large_cache) == 2**30
    assert peak.copy_size(replace(device.info, type="gpu", last_cache=2**20, memory=2**28)) == 2**26
    monkeypatch.setattr(device, "info", large_cache)
    with pytest.raises(gs.Skip, match="needs"):
        peak.memory(device)


def test_a_copy_that_grew_with_the_cache_is_compared_per_byte(device, monkeypatch):
    small = peak.memory(device)
    monkeypatch.setattr(
        device, "info", replace(device.info, last_cache=peak.copy_size(device.info))
    )
    large = peak.memory(device)
    assert large.facts["work"] / small.facts["work"] == large.bytes_moved / small.bytes_moved == 2
