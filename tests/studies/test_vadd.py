import numpy as np
import pytest
from helpers import assert_wrong, edit, measure

import gpu_study as gs
from gpu_study.studies.vadd import trial as vadd


@pytest.mark.parametrize("method", vadd.METHODS)
@pytest.mark.parametrize("count", [1, 17, 100_003])
def test_vadd_is_right_at_odd_lengths(device, method, count):
    assert measure(device, vadd.vadd, method, 4 * count)["facts"]["bytes_moved"] == 12 * count


@pytest.mark.parametrize("method", [name for name in vadd.METHODS if name != "numpy"])
def test_a_vadd_that_misses_its_last_element_is_reported_wrong(device, monkeypatch, method):
    measure(device, vadd.vadd, method, 4 * 10_003)
    edit(monkeypatch, "vadd.cl", "i < end", "i + 1 < end")
    assert_wrong(device, vadd.vadd, method, 4 * 10_003)


def test_vadd_indexes_past_32_bits(device, monkeypatch):
    # The pointers are moved back by 2^32 elements, so that small buffers can stand for huge ones.
    far, x = 2**32 + 8, np.arange(1001, dtype=np.float32)
    edit(monkeypatch, "vadd.cl", "ulong i =", f"a -= {far}L; b -= {far}L; c -= {far}L; ulong i =")
    c = device.output(len(x), np.float32)
    vadd.adding(device, [device.upload(x), device.upload(x), c], slice(far, far + len(x)))()
    assert np.array_equal(c(), 2 * x)


def test_a_size_that_does_not_fit_is_skipped_with_both_numbers(device):
    for method in ("numpy", "pinned"):
        with pytest.raises(gs.Skip, match=r"needs [\d,]+ bytes .* room for [\d,]+"):
            vadd.vadd(device, method, 2**40)
