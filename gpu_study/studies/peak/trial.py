"""Work that keeps one unit of the device as busy as it can be."""

import numpy as np

from ...definition import Trial
from ...opencl.device import Device
from ...resources import KERNELS
from ..gemm.trial import WARP, require_tensor_cores, vector_lanes
from ..shared.copy import plain_copy

CHAINS = 12  # enough to cover a unit's latency, and few enough for a CPU's 16 registers
STARTS = sum(range(CHAINS))  # chain i starts at i


def fp32(device: Device) -> Trial:
    is_cpu, steps = device.info.is_cpu, 2**14
    lanes = vector_lanes(device) if is_cpu else 1
    items = device.info.compute_units * (512 if is_cpu else 4096)
    step = np.random.default_rng(0).integers(1, 64, items * lanes).astype(np.float32)
    total = device.output(step.size, np.float32)
    arguments = (device.upload(step), total, np.float32(1), np.int32(steps))
    simd = f"float{lanes}" if is_cpu else "float"
    kernel = device.kernel(KERNELS / "peak_fp32.cl", "peak", *arguments, SIMD=simd, CHAINS=CHAINS)
    # In a larger group a CPU's compiler interleaves work-items, and the chains spill.
    launch = device.launcher(kernel, items, 1 if is_cpu else None)
    return Trial(
        launch, total, STARTS + CHAINS * steps * step, flops=2 * CHAINS * steps * step.size
    )


def tensor(device: Device) -> Trial:
    """The rate of single tf32 products. `gemm` spends three of them on each fp32 product."""
    require_tensor_cores(device)
    warps, steps = device.info.compute_units * 64, 2**11
    random = np.random.default_rng(0)
    a, b = (random.integers(1, 8, (warps, rows, 8)).astype(np.float32) for rows in (16, 8))
    c = device.output(a.shape, np.float32)
    arguments = (device.upload(a), device.upload(b), c, np.int32(steps))
    kernel = device.kernel(KERNELS / "peak_tensor.cl", "peak", *arguments, CHAINS=CHAINS)
    launch = device.launcher(kernel, warps * WARP, 4 * WARP)
    return Trial(
        launch, c, STARTS + CHAINS * steps * (a @ b), flops=2 * CHAINS * steps * a.size * 8
    )


def memory(device: Device) -> Trial:
    size = 2**26 if device.info.is_cpu else 2**28  # beyond the caches, and still quick to check
    device.require(size, size, host=2 * size)
    return plain_copy(device, size, passes=3)


UNITS = {"memory": memory, "fp32": fp32, "tensor": tensor}


def peak(device: Device, unit: str) -> Trial:
    return UNITS[unit](device)
