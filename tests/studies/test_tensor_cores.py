"""The kernels for tensor cores: on the device's own, or on emulated ones."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_wrong, edit, measure

from gpu_study.studies.gemm import problem, tilings
from gpu_study.studies.gemm import trial as gemm
from gpu_study.studies.peak import trial as peak

# `mma` as NVIDIA defines it, for a device that has sub-groups of 32 but no tensor cores.
EMULATED_MMA = """
#define kernel kernel __attribute__((intel_reqd_sub_group_size(32)))

float2 pair(uint word, uint lane)
{
    ushort2 halves = as_ushort2(intel_sub_group_shuffle(word, lane));
    return vload_half2(0, (half *)&halves);
}

__attribute__((noinline)) float4 mma(uint4 a, uint2 b, float4 c)
{
    uint g = get_sub_group_local_id() / 4, t = get_sub_group_local_id() % 4;
#pragma unroll 1
    for (uint k = 0; k < 8; k++) {
        uint2 rows = k < 4 ? a.xy : a.zw;
        uint col = k < 4 ? b.x : b.y;
        float2 top = pair(rows.x, 4 * g + k % 4), bottom = pair(rows.y, 4 * g + k % 4);
        float2 left = pair(col, 8 * t + k % 4), right = pair(col, 8 * t + 4 + k % 4);
        c += (float4)(dot(top, left), dot(top, right), dot(bottom, left), dot(bottom, right));
    }
    return c;
}
"""
EMULATED_TILING = tilings.TensorBlocks(32, 32, 32, 16)  # emulated, a larger one is slow to build


@pytest.fixture(scope="module")
def emulation(opened):
    """Set up once, so that the tests share their builds."""
    with pytest.MonkeyPatch.context() as patch:
        if not gemm.has_tensor_cores(opened):
            if (
                not opened.info.platform.startswith("Intel")
                or 32 not in opened.info.sub_group_sizes
            ):
                pytest.skip("neither tensor cores nor the sub-groups to emulate them")
            edit(patch, "gemm_mma.cl", r"(?s)\A.*\Z", EMULATED_MMA)
            patch.setattr(gemm, "has_tensor_cores", lambda device: True)
            patch.setattr(tilings, "TENSOR_TILINGS", [EMULATED_TILING])
        yield


@pytest.fixture
def with_mma(emulation, device):
    return device


def error_of(device, kernel, n, decades=0):
    trial = gemm.gemm(device, kernel, n, decades)
    trial.launch()
    assert trial.check(trial.result(), trial.expected) is True
    return trial.observe()["error"]


def tensor_error_on(device, a, b):
    """The error of the tensor kernel on operands of our choosing."""
    a, b, n = a.astype(np.float32), b.astype(np.float32), len(a)
    tiling = tilings.TENSOR_TILINGS[0]
    m = tilings.Matrices(device, n, tiling.scratch_bytes(n))
    m.a, m.b = device.upload(a), device.upload(b)
    for launch in tiling.launches(m):
        launch()
    a, b = a.astype(np.float64), b.astype(np.float64)
    return problem.largest_error(m.c(), a @ b, abs(a) @ abs(b))


@pytest.mark.parametrize("decades", [0, 20])
def test_tensor_cores_keep_the_accuracy_and_range_of_fp32(with_mma, decades):
    tensor, blocked = (error_of(with_mma, kernel, 131, decades) for kernel in ("tensor", "blocked"))
    assert tensor <= 2 * blocked


@pytest.mark.parametrize("n", [1, 17, 132])
def test_tensor_cores_are_right_at_awkward_sizes(with_mma, n):
    assert error_of(with_mma, "tensor", n) <= problem.error_bound(n)


def test_tensor_cores_take_rows_and_columns_of_any_size(with_mma):
    a, b = problem.operands(70, 0)
    sizes = np.geomspace(1e-17, 1e17, 70)
    assert tensor_error_on(with_mma, sizes[:, None] * a, b * sizes) < 2e-7
    assert tensor_error_on(with_mma, 3e38 * a, 1e-30 * b) < 2e-7
    assert tensor_error_on(with_mma, 1e-36 * a, 1e30 * b) < 2e-7


def test_tensor_cores_lose_bits_only_past_eight_decades_within_a_line(with_mma):
    a, b = problem.operands(70, 0)

    def error_with_spread(decades):
        sizes = np.logspace(0, decades, 70)
        return tensor_error_on(with_mma, a * sizes, b / sizes[:, None])

    assert error_with_spread(8) < 2e-7
    assert error_with_spread(13) > problem.error_bound(70)


def test_a_split_without_the_low_halves_is_reported_wrong(with_mma, monkeypatch):
    edit(monkeypatch, "gemm_split.cl", r"\* LOW_SCALE", "* 0.0f")
    assert_wrong(with_mma, gemm.gemm, "tensor", 17, cause="the error is")


def test_the_tensor_peak_counts_only_the_products_made(with_mma, monkeypatch):
    monkeypatch.setattr(peak, "TENSOR_STEPS", 2)
    monkeypatch.setattr(peak, "CHAINS", 2)
    monkeypatch.setattr(peak, "STARTS", 1)
    warps = 64 * with_mma.info.cores
    assert measure(with_mma, peak.tensor)["facts"]["flops"] == warps * 2 * 2 * (2 * 16 * 8 * 16)
    longer = peak.tensor(with_mma).expected
    monkeypatch.setattr(peak, "TENSOR_STEPS", 1)
    assert_wrong(with_mma, lambda device: replace(peak.tensor(device), expected=longer))
