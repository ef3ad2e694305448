"""Matrix multiply beside CLBlast and, on NVIDIA, cuBLAS: one run, one clock, one check."""

from collections.abc import Iterator

import numpy as np

import gpu_study as gs
from gpu_study.definition import Trial
from gpu_study.device_info import DeviceInfo
from gpu_study.opencl.device import Device
from gpu_study.studies.gemm import trial as gemm

from .measuring import Measured, cuda_queue, cupy_on
from .table import Row

SMALL, LARGE = 1024, 4096
AWKWARD = {1000: SMALL, 4100: LARGE}
RUNGS = ["blocked", "tensor"]
PEERS = {"clblast": "CLBlast as shipped", "cublas": "cuBLAS fp32"}
DECADES = 20
RATE = "GFLOP/s"


def cublas(device: Device, n: int) -> Trial:
    """CuPy's matmul. The check would fail it if it were set to use tf32."""
    cupy = cupy_on(device)
    problem = gemm.Problem(device, n)
    a, b, c = cupy.asarray(problem.a), cupy.asarray(problem.b), cupy.empty((n, n), np.float32)
    steps = [lambda: cupy.matmul(a, b, out=c)]
    return problem.trial(steps, c.get, poison=lambda: c.fill(np.nan), queues=[cuda_queue(cupy)])


def wide(device: Device, kernel: str, n: int) -> Trial:
    return gemm.gemm(device, kernel, n, DECADES)


class Results(Measured):
    def __init__(self, info: DeviceInfo, *studies: object, **axes: object) -> None:
        named = {f"gemm.{axis}": values for axis, values in axes.items()}
        super().__init__(info, "gemm", "peak", *studies, axes=named)

    def rate(self, kernel: str, n: int) -> float | None:
        if kernel == "cublas":
            return self.figure("gflop_per_s", "cublas", n=n)
        return self.figure("gflop_per_s", "gemm", kernel=kernel, n=n)

    def limit(self, kernel: str) -> float | None:
        unit, products = ("tensor", 3) if kernel == "tensor" else ("fp32", 1)
        peak = self.figure("gflop_per_s", "peak", unit=unit)
        return peak and peak / products

    def best(self, n: int) -> str:
        return max(RUNGS, key=lambda kernel: self.rate(kernel, n) or 0)

    def against(self, kernel: str, n: int, peer: str, target: float | None = None) -> Row:
        ours, theirs = self.rate(kernel, n), self.rate(peer, n)
        what = f"gemm {kernel}, n = {n}"
        return Row(
            what, ours, RATE, PEERS.get(peer, peer), theirs, target, limit=self.limit(kernel)
        )


def on_cpu(info: DeviceInfo) -> Iterator[Row]:
    results = Results(info, kernel=["blocked", "numpy", "clblast"], n=SMALL)
    yield results.against("blocked", SMALL, "clblast", 1)
    yield results.against("blocked", SMALL, "numpy")


def on_gpu(info: DeviceInfo) -> Iterator[Row]:
    extras = [gs.study(n=[SMALL, LARGE])(cublas), gs.study(kernel=RUNGS, n=LARGE)(wide)]
    sizes = [SMALL, LARGE, *AWKWARD]
    results = Results(info, *extras * info.is_nvidia, kernel=[*RUNGS, "clblast"], n=sizes)
    yield results.against("blocked", LARGE, "clblast", 1.4)
    yield results.against("blocked", LARGE, "cublas", 0.88)
    if results.rate("tensor", LARGE):
        yield from tensor_rows(results)
    yield results.against(results.best(SMALL), SMALL, "clblast", 2)
    yield results.against(results.best(SMALL), SMALL, "cublas")
    for n, neighbour in AWKWARD.items():
        for kernel in dict.fromkeys([results.best(neighbour), "blocked"]):
            ours, theirs = results.rate(kernel, n), results.rate(kernel, neighbour)
            yield Row(f"gemm {kernel}, n = {n}", ours, RATE, f"n = {neighbour}", theirs, 0.8)


def tensor_rows(results: Results) -> Iterator[Row]:
    yield results.against("tensor", LARGE, "clblast", 2)
    yield results.against("tensor", LARGE, "cublas", 1)
    for study, inputs in (("gemm", "uniform"), ("wide", f"{DECADES} decades")):
        theirs, ours = (results.figure("error", study, kernel=kernel, n=LARGE) for kernel in RUNGS)
        what = f"gemm tensor, n = {LARGE}, {inputs}"
        yield Row(what, ours, "error", "blocked", theirs, 2, "at most")


def rows(info: DeviceInfo) -> Iterator[Row]:
    return on_cpu(info) if info.is_cpu else on_gpu(info)
