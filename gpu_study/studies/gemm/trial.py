"""The ladder of kernels and its peers, on one problem and under one check."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...definition import Trial
from ...errors import Skip
from ...measure.calibration import fastest
from ...opencl import clblast
from ...opencl.buffers import Output
from ...opencl.device import Device
from ...opencl.launching import Action, Launch, in_turn
from ...opencl.transfer import downloading, uploading
from ...resources import KERNELS

FLOAT = 4
WARP = 32
ROUNDOFF = 2.0**-24
MARGIN = 128  # added to n, covers any tiling's padding and the slice that it reads ahead
HOST_MATRICES = 13  # in fp32 units, at the worst moment: while the reference is computed
CHECKED_AT_ONCE = 1 << 17  # elements; few enough for the temporaries to stay in cache

Floats = NDArray[np.float32]


def operands(n: int, decades: int) -> tuple[Floats, Floats]:
    """Uniform in [-1, 1), and each element scaled by its own draw from `decades` powers of ten."""
    random = np.random.default_rng(n)
    pair = random.random((2, n, n), np.float32) * 2 - 1
    if decades:
        pair *= 10 ** ((random.random(pair.shape, np.float32) - 0.5) * decades)
    return pair[0], pair[1]


def error_bound(n: int) -> float:
    """Rounding errors add up like a random walk. The worst case, n of them, would let tf32 pass."""
    return (16 + 2 * math.sqrt(n)) * ROUNDOFF


class Problem:
    """A and B on the host, and the float64 answer that every kernel is held against."""

    def __init__(self, device: Device, n: int, decades: int = 0) -> None:
        self.n, self.decades, self.key = n, decades, ("gemm", n, decades)
        self.a, self.b, self.answer, self.scale = device.cached(self.key, self.solve)
        self.error = math.nan  # of the last result that was checked

    def solve(self) -> tuple[NDArray[Any], ...]:
        a, b = operands(self.n, self.decades)
        return a, b, a.astype(np.float64) @ b.astype(np.float64), abs(a) @ abs(b)

    def pin(self, device: Device) -> tuple[Floats, ...]:
        a, b, c = (device.pinned(self.n**2, np.float32) for _ in range(3))
        a[:], b[:] = self.a.ravel(), self.b.ravel()
        return a, b, c

    def check(self, result: Floats, answer: NDArray[np.float64]) -> bool | str:
        self.error, bound = largest_error(result, answer, self.scale), error_bound(self.n)
        if math.isnan(self.error):
            return f"{np.isnan(result).sum():,} of {result.size:,} elements are NaN or unwritten"
        return self.error <= bound or f"the error is {self.error:.2g}, and the bound {bound:.2g}"

    def trial(self, steps: Sequence[Action], result: Callable[[], Floats], **options: Any) -> Trial:
        options = {"observe": lambda: {"error": self.error}} | options
        flops = 2 * self.n**3
        return Trial(in_turn(steps), result, self.answer, flops=flops, check=self.check, **options)


def largest_error(result: Floats, answer: NDArray[np.float64], scale: Floats) -> float:
    """The largest |C - ref| / (|A|·|B|), or NaN if any element is NaN."""

    def within(start: int) -> float:
        part = slice(start, start + CHECKED_AT_ONCE)
        return np.max(abs(result.ravel()[part] - answer.ravel()[part]) / scale.ravel()[part])

    with ThreadPoolExecutor() as threads:
        return float(np.max(list(threads.map(within, range(0, answer.size, CHECKED_AT_ONCE)))))


class Matrices:
    """A, B and C on the device, and room for a kernel's own copies of them."""

    def __init__(self, device: Device, n: int, scratch: Sequence[int]) -> None:
        self.device, self.n = device, n
        self.a, self.b, self.c = (device.output((n, n), np.float32) for _ in range(3))
        self.scratch = [device.output(size, np.uint8) for size in scratch]


@dataclass
class Multiply:
    """What one kernel submits, and the columns that describe it."""

    steps: Sequence[Action]
    facts: dict[str, Any] = field(default_factory=dict)


def padded(n: int, multiple: int) -> int:
    return math.ceil(n / multiple) * multiple


def intensity(n: int, rows: int, cols: int, copies: int = 0) -> float:
    """Flops per byte asked of global memory, if each rows x cols of C fetches its own operands."""
    floats = n**3 / rows + n**3 / cols + (1 + 2 * copies) * n**2
    return 2 * n**3 / (FLOAT * floats)


def item_per_element(m: Matrices, source: Path, shares_tiles: bool) -> Multiply:
    side = min(16, math.isqrt(m.device.info.max_group_size))
    kernel = m.device.kernel(source, "multiply", m.a, m.b, m.c, np.int32(m.n), TILE=side)
    launch = m.device.launcher(kernel, [padded(m.n, side)] * 2, [side] * 2)
    tile = side if shares_tiles else 1
    return Multiply(
        [launch], {"mechanism": f"{tile}x{tile}", "intensity": intensity(m.n, tile, tile)}
    )


def naive(m: Matrices) -> Multiply:
    return item_per_element(m, KERNELS / "gemm_naive.cl", shares_tiles=False)


def tiled(m: Matrices) -> Multiply:
    return item_per_element(m, KERNELS / "gemm_tiled.cl", shares_tiles=True)


@dataclass
class Tiling:
    """One shape of a kernel that works on panels: `items` work-items compute rows x cols of C."""

    name: str
    source: Path
    rows: int
    cols: int
    depth: int
    items: int
    defines: dict[str, int]
    panels: tuple[int, int]  # the widths of A's and B's
    fetches: tuple[int, int]  # the part of C that shares one fetch from global memory
    rows_first: bool = False


def for_gpu(rows: int, cols: int, depth: int, item_rows: int, item_cols: int) -> Tiling:
    name = f"{rows}x{cols}x{depth}, {item_rows}x{item_cols} per work-item"
    items, tile = rows * cols // (item_rows * item_cols), (rows, cols)
    defines = {"ITEM_ROWS": item_rows, "ITEM_COLS": item_cols}
    return Tiling(name, KERNELS / "gemm_blocked.cl", *tile, depth, items, defines, tile, tile)


def for_cpu(rows: int, vectors: int, lanes: int) -> Tiling:
    name, tile = f"{rows}x{vectors * lanes} in float{lanes}", (rows, vectors * lanes)
    return Tiling(
        name, KERNELS / "gemm_blocked_cpu.cl", *tile, 1, 1, {"LANES": lanes}, tile, tile, True
    )


def for_tensor_cores(rows: int, cols: int, depth: int, warp_rows: int) -> Tiling:
    name = f"{rows}x{cols}x{depth}, {warp_rows}x{WARP} per warp"
    items, defines = rows * cols // warp_rows, {"WARP_ROWS": warp_rows}
    return Tiling(
        name,
        KERNELS / "gemm_tensor.cl",
        rows,
        cols,
        depth,
        items,
        defines,
        (8, 8),
        (warp_rows, WARP),
    )


# Large tiles reuse most; small ones fill the device at small n, or suit one with fewer registers.
GPU_TILINGS = [
    for_gpu(128, 128, 8, 8, 16),
    for_gpu(128, 128, 8, 8, 8),
    for_gpu(128, 64, 16, 8, 8),
    for_gpu(64, 64, 16, 8, 8),
    for_gpu(32, 32, 16, 4, 4),
]
TENSOR_TILINGS = [
    for_tensor_cores(128, 64, 64, 64),
    for_tensor_cores(64, 64, 32, 64),
    for_tensor_cores(64, 64, 32, 32),
]


def on_panels(m: Matrices, tiling: Tiling) -> list[Launch]:
    """Pack A and B, then multiply."""
    device, n = m.device, np.int32(m.n)
    shape = {"ROWS": tiling.rows, "COLS": tiling.cols, "DEPTH": tiling.depth}
    rows, cols, depth = (padded(m.n, size) for size in shape.values())

    widths = dict(zip(("PANEL_A", "PANEL_B"), tiling.panels, strict=True))
    sizes = map(np.int32, (rows, cols, depth))
    pack = device.kernel(
        KERNELS / "gemm_pack.cl", "pack", m.a, m.b, *m.scratch, n, *sizes, **widths
    )
    group = (8, min(32, device.info.max_group_size // 8))
    extent = (padded(max(rows, cols) // 4, group[0]), padded(depth, group[1]))

    arguments = (*m.scratch, m.c, n, np.int32(depth))
    multiply = device.kernel(tiling.source, "multiply", *arguments, **shape, **tiling.defines)
    down, across = rows // tiling.rows, cols // tiling.cols
    first, second = (down, across) if tiling.rows_first else (across, down)
    return [
        device.launcher(pack, extent, group),
        device.launcher(multiply, (first * tiling.items, second), (tiling.items, 1)),
    ]


def fastest_tiling(m: Matrices, tilings: Sequence[Tiling]) -> Multiply:
    by_name = {one.name: one for one in tilings if one.items <= m.device.info.max_group_size}
    key = f"{tilings[0].source.name} {m.n}"

    def launch_of(name: str) -> Action:
        return in_turn(on_panels(m, by_name[name]))

    best = by_name[fastest(m.device, key, by_name, launch_of, repeats=5)]
    facts = {"mechanism": best.name, "intensity": intensity(m.n, *best.fetches, copies=2)}
    return Multiply(on_panels(m, best), facts)


def vector_lanes(device: Device) -> int:
    return max(4, device.queue.device.native_vector_width_float)


def blocked(m: Matrices) -> Multiply:
    if not m.device.info.is_cpu:
        return fastest_tiling(m, GPU_TILINGS)
    # Three vectors by 4 rows fill 16 registers, and by 8 rows 32. No query says which there are.
    return fastest_tiling(m, [for_cpu(rows, 3, vector_lanes(m.device)) for rows in (4, 8)])


def require_tensor_cores(device: Device) -> None:
    if device.compute_capability < 8:
        raise Skip("needs tf32 tensor cores: an NVIDIA GPU of compute capability 8.0 or newer")


def tensor(m: Matrices) -> Multiply:
    return fastest_tiling(m, TENSOR_TILINGS)


def library(m: Matrices) -> Multiply:
    buffers = [matrix.buffer for matrix in (m.a, m.b, m.c)]
    return Multiply([clblast.Sgemm(m.device.queue, m.n, buffers, m.scratch[0].buffer)])


ON_DEVICE = {
    "naive": naive,
    "tiled": tiled,
    "blocked": blocked,
    "tensor": tensor,
    "clblast": library,
}


def on_host(problem: Problem) -> Trial:
    c = np.empty_like(problem.a)
    steps = [lambda: np.matmul(problem.a, problem.b, out=c)]
    return problem.trial(steps, lambda: c, poison=lambda: c.fill(np.nan), queues=[])


def poison(*outputs: Output) -> None:
    for output in outputs:
        output.poison()


def on_device(problem: Problem, m: Matrices, build: Callable[[Matrices], Multiply]) -> Trial:
    """The multiply on resident operands. Its baseline `total` goes from host to host."""
    device, queue = m.device, m.device.queue
    a, b, c = device.cached((*problem.key, "pinned"), lambda: problem.pin(device))
    uploads = [uploading(queue, m.a.buffer, a), uploading(queue, m.b.buffer, b)]
    in_turn(uploads)()
    multiply = build(m)

    def poison_all() -> None:
        c.fill(np.nan)
        poison(m.a, m.b, m.c, *m.scratch)

    def observe() -> dict[str, float]:
        # CLBlast gives an event for the last of its kernels only, so it has no device time.
        launches = [step for step in multiply.steps if isinstance(step, Launch)]
        repeats = 1 if device.info.is_cpu else 5  # a GPU's first launch on a new queue is slow
        spans = [device.timestamps(launch, repeats) for launch in launches]
        return {"error": problem.error} | ({"device_seconds": sum(spans)} if spans else {})

    download = downloading(queue, m.c.buffer, c)
    round_trip: list[Action] = [*uploads, *multiply.steps, download, queue.finish]
    return problem.trial(
        multiply.steps,
        m.c,
        poison=lambda: poison(m.c, *m.scratch),
        baselines={"total": problem.trial(round_trip, lambda: c, poison=poison_all)},
        facts=multiply.facts,
        observe=observe,
    )


def scratch_bytes(device: Device, kernel: str, n: int) -> list[int]:
    if kernel == "clblast":
        return [clblast.scratch_bytes(device.queue, n)]
    return [FLOAT * (n + MARGIN) ** 2] * 2 if kernel in ("blocked", "tensor") else []


def gemm(device: Device, kernel: str, n: int, decades: int = 0) -> Trial:
    matrix = FLOAT * n**2
    host = HOST_MATRICES * matrix
    if kernel == "numpy":
        device.require(host=host)
        return on_host(Problem(device, n, decades))
    if kernel == "tensor":
        require_tensor_cores(device)
    scratch = scratch_bytes(device, kernel, n)
    device.require(matrix, matrix, matrix, *scratch, host=host)
    return on_device(Problem(device, n, decades), Matrices(device, n, scratch), ON_DEVICE[kernel])
