import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import edit

import gpu_study as gs
from gpu_study.definition import Trial
from gpu_study.errors import Skip
from gpu_study.measure.checking import Wrong, verify
from gpu_study.measure.planning import list_cases
from gpu_study.measure.timing import time_round
from gpu_study.opencl import clblast
from gpu_study.opencl.device import Device
from gpu_study.opencl.transfer import Transfer
from gpu_study.studies.gemm import KERNELS, STUDY
from gpu_study.studies.gemm import trial as gemm

# `mma` as NVIDIA defines it, for a device that has sub-groups of 32 but no tensor cores.
EMULATED_MMA = """
#define kernel kernel __attribute__((intel_reqd_sub_group_size(32)))
#define tf32(x, lane) as_float(intel_sub_group_shuffle(as_uint(x), lane) & ~0x1fffu)

__attribute__((noinline)) float4 mma(float4 a, float2 b, float4 c)
{
    uint g = get_sub_group_local_id() / 4, t = get_sub_group_local_id() % 4;
    for (uint k = 0; k < 8; k++) {
        float2 rows = k < 4 ? a.xy : a.zw;
        float col = k < 4 ? b.x : b.y;
        float2 left = (float2)(tf32(rows.x, 4 * g + k % 4), tf32(rows.y, 4 * g + k % 4));
        float2 right = (float2)(tf32(col, 8 * t + k % 4), tf32(col, 8 * t + 4 + k % 4));
        c += left.xxyy * right.xyxy;
    }
    return c;
}
"""


@pytest.fixture
def with_mma(device: Device, monkeypatch: pytest.MonkeyPatch) -> Device:
    """The device, with tensor cores of its own or emulated ones."""
    if not device.info.is_nvidia:
        if not device.info.platform.startswith("Intel") or 32 not in device.info.sub_group_sizes:
            pytest.skip("neither tensor cores nor the sub-groups to emulate them")
        edit(monkeypatch, "gemm_mma.cl", r"(?s)\A.*\Z", EMULATED_MMA)
        monkeypatch.setattr(gemm, "require_tensor_cores", lambda device: None)
        monkeypatch.setattr(gemm, "TENSOR_TILINGS", [gemm.for_tensor_cores(64, 64, 8, 64)])
    return device


def build(device: Device, kernel: str, n: int, decades: int = 0) -> Trial:
    try:
        return gemm.gemm(device, kernel, n, decades)
    except Skip as skip:
        pytest.skip(str(skip))


def run_once(device: Device, trial: Trial) -> None:
    assert trial.poison
    trial.poison()
    trial.launch()
    device.wait()
    verify(trial)


def error_of(device: Device, kernel: str, n: int, decades: int = 0) -> float:
    trial = build(device, kernel, n, decades)
    run_once(device, trial)
    return trial.observe()["error"]


def with_tiling(device: Device, tiling: gemm.Tiling, n: int) -> Trial:
    matrices = gemm.Matrices(device, n, gemm.scratch_bytes(device, "blocked", n))
    return gemm.on_device(
        gemm.Problem(device, n), matrices, lambda m: gemm.Multiply(gemm.on_panels(m, tiling))
    )


@pytest.mark.parametrize("n", [1, 17, 1023])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_is_right_at_awkward_sizes(device: Device, kernel: str, n: int) -> None:
    run_once(device, build(device, kernel, n))


def test_every_tiling_is_right_whichever_wins_the_race(device: Device) -> None:
    # A CPU can run the GPU's kernel too, so that it is tested where there is no GPU.
    if device.info.is_cpu and device.info.platform.startswith("Intel"):
        pytest.skip("slow to compile here; PoCL runs the same shapes")
    tilings = [*gemm.GPU_TILINGS, *(gemm.for_cpu(8, 3, lanes) for lanes in (4, 16))]
    for tiling in tilings + gemm.TENSOR_TILINGS * device.info.is_nvidia:
        for n in (1, 131, 132):
            run_once(device, with_tiling(device, tiling, n))


@pytest.mark.parametrize("n", [1, 2, 127, 128, 129])
def test_the_panels_have_room_for_padding_and_for_reading_ahead(n: int) -> None:
    for tiling in [*gemm.GPU_TILINGS, *gemm.TENSOR_TILINGS, gemm.for_cpu(8, 3, 16)]:
        for side, panel in zip((tiling.rows, tiling.cols), tiling.panels, strict=True):
            floats = gemm.padded(n, side) * gemm.padded(n, tiling.depth) + panel * tiling.depth
            assert floats <= (n + gemm.MARGIN) ** 2


@pytest.mark.parametrize("decades", [0, 20])
def test_tensor_cores_keep_the_accuracy_and_range_of_fp32(with_mma: Device, decades: int) -> None:
    tensor, blocked = (error_of(with_mma, kernel, 131, decades) for kernel in ("tensor", "blocked"))
    assert tensor <= 2 * blocked


def test_tensor_cores_without_the_low_parts_are_reported_wrong(
    with_mma: Device, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(gemm, "TENSOR_TILINGS", [gemm.for_tensor_cores(32, 32, 8, 32)])
    edit(monkeypatch, "gemm_tensor.cl", "b_low = b - b_high", "b_low = 0.0f")
    with pytest.raises(Wrong, match="the error is"):
        error_of(with_mma, "tensor", 131)


@pytest.mark.parametrize(
    ("kernel", "file", "pattern", "new", "complaint"),
    [
        ("naive", "gemm_naive.cl", r"k \* n \+ col", "col * n + k", "the error is"),
        ("naive", "gemm_naive.cl", "k < n", "k < n - 1", "the error is"),
        ("naive", "gemm_naive.cl", r"if \(col", "if (row + col && col", "1 of 289 .* NaN"),
        ("tiled", "gemm_tiled.cl", "start < n", "start + TILE <= n", "the error is"),
        ("blocked", "gemm_pack.cl", r"if \(x < rows", "if (false", "NaN"),
    ],
    ids=["transposed", "one term short", "one unwritten", "no edge tile", "A not packed"],
)
def test_a_broken_kernel_is_reported_wrong(
    device: Device,
    monkeypatch: pytest.MonkeyPatch,
    *,
    kernel: str,
    file: str,
    pattern: str,
    new: str,
    complaint: str,
) -> None:
    edit(monkeypatch, file, pattern, new)
    with pytest.raises(Wrong, match=complaint):
        time_round(device, build(device, kernel, 17))


@pytest.mark.parametrize("missing", ["upload", "download"])
def test_a_total_that_leaves_out_a_transfer_is_reported_wrong(
    device: Device, monkeypatch: pytest.MonkeyPatch, missing: str
) -> None:
    total = build(device, "naive", 17).baselines["total"]
    run_once(device, total)
    call, transfer = {"upload": "Write", "download": "Read"}[missing], Transfer.__call__
    monkeypatch.setattr(Transfer, "__call__", lambda self: call in self.call or transfer(self))
    with pytest.raises(Wrong, match="NaN"):
        run_once(device, total)


@pytest.mark.parametrize("n", [17, 1024, 4096])
def test_the_bound_passes_fp32_and_fails_tf32(n: int) -> None:
    a, b = gemm.operands(n, 0)
    a, b = a[:64], b[:, :64]
    answer, scale = a.astype(np.float64) @ b, abs(a) @ abs(b)
    a_tf32, b_tf32 = (((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for x in (a, b))
    in_order = np.add.accumulate(a[:, :, None] * b, axis=1)[:, -1]
    assert gemm.largest_error(in_order, answer, scale) < gemm.error_bound(n) / 4
    assert gemm.largest_error(a_tf32 @ b_tf32, answer, scale) > gemm.error_bound(n) * 2


@pytest.mark.parametrize("value", [np.nan, np.inf, 1.001])
def test_one_bad_element_in_the_last_chunk_is_seen(value: float) -> None:
    ones = np.ones(2 * gemm.CHECKED_AT_ONCE + 1, np.float32)
    result = np.append(ones[1:], np.float32(value))
    assert not gemm.largest_error(result, ones.astype(np.float64), ones) < 9e-4


@pytest.mark.parametrize("kernel", ["naive", "blocked", "numpy"])
def test_a_size_that_does_not_fit_is_skipped_with_both_numbers(device: Device, kernel: str) -> None:
    with pytest.raises(Skip, match=r"needs [\d,]+ bytes .* room for [\d,]+"):
        gemm.gemm(device, kernel, 2**24)


def test_clblast_is_skipped_where_absent(device: Device, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(clblast, "LIBRARY", "libnot-clblast.so")
    clblast.library.cache_clear()
    with pytest.raises(Skip, match="not installed"):
        gemm.gemm(device, "clblast", 17)


def test_only_a_gpu_gets_the_large_sizes(device: Device) -> None:
    def sizes(profile: str, kind: str) -> set[int]:
        info = replace(device.info, type=kind)
        return {case["n"] for case in list_cases(STUDY, {}, profile, info)}

    assert sizes("default", "gpu") == sizes("full", "cpu") == {1024}
    assert sizes("full", "gpu") == {1000, 1024, 4096, 4100}


def test_a_run_gives_every_promised_column(tmp_path: Path) -> None:
    kernels = ["naive", "blocked", "tensor"]
    run = gs.run("gemm", device="cpu", kernel=kernels, n=64, rounds=2, results=tmp_path)
    naive, blocked, tensor = run.cases.itertuples()
    assert (naive.status, blocked.status, tensor.status) == ("ok", "ok", "skipped")
    assert naive.gflop_per_s == pytest.approx(2 * 64**3 / naive.seconds / 1e9, rel=0.01)
    assert naive.intensity == pytest.approx(0.25, rel=0.01)
    assert blocked.intensity > naive.intensity
    assert 0 < blocked.error < gemm.error_bound(64)
    assert min(blocked.device_seconds, blocked.total_seconds) > 0
    assert re.match(r"\d+x\d+", blocked.mechanism)
