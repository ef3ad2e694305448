"""Identical runs must not differ, and a planted slowdown must be found."""

from collections.abc import Iterator
from itertools import pairwise
from tempfile import TemporaryDirectory

import pandas as pd

import gpu_study as gs
from gpu_study.definition import Study
from gpu_study.device_info import DeviceInfo
from gpu_study.measure import workers
from gpu_study.opencl.device import Device
from gpu_study.studies.shared import busy
from gpu_study.studies.shared.copy import plain_copy
from gpu_study.trial import Trial

from .measuring import index_of, on_h100
from .table import Row

PAIRS = 10
AXES = {
    "submission.pattern": "serial, immediate, multiple_queue, fused",
    "submission.n": "2, 4",
    "submission.group_size": 1,
    "latency.pattern": "serial, immediate, multiple_queue",
    "latency.n": 64,
    "pipes.dtype": "int4",
    "vadd.size": "4M",
    "gemm.kernel": "tiled, blocked, tensor",
}


def planted_study(factor: float) -> Study:
    """The same cases in every run, but with `factor` times the work, and nothing to say so."""

    def planted(device: Device, kind: str) -> Trial:
        if kind == "copy":
            size = 2**26 if device.info.is_cpu else 2**28
            return plain_copy(device, round(size * factor / 64) * 64)
        tasks = busy.Tasks(device, 1, 1, round(500_000 * factor))
        return Trial(tasks.fused(), tasks.results, tasks.expected)

    return gs.study(kind=["chain", "copy"])(planted)


def rows(info: DeviceInfo) -> Iterator[Row]:
    factor = 1.5 if info.is_cpu else 1.1
    sizes = {
        "pipes.size": "8K, 256K" if info.is_cpu else "8K, 64M",
        "gemm.n": 256 if info.is_cpu else 1024,
    }
    studies, runs = ["submission", "latency", "pipes", "vadd", "gemm"], []
    with TemporaryDirectory() as results:
        for number in range(PAIRS + 1):
            options = {"device": index_of(info), "results": results, "progress": False}
            planted = planted_study(factor if number % 2 else 1)
            runs.append(gs.run(*studies, planted, axes=AXES | sizes, **options))
            workers.stop_warm()  # real runs do not share a process
    pairs = [pair[::-1] if number % 2 else pair for number, pair in enumerate(pairwise(runs))]
    table = pd.concat(gs.compare(*pair) for pair in pairs)
    same = table[table.study != "planted"].dropna(subset="ratio")
    wolves = 100 * same.verdict.isin(["faster", "slower"]).mean()
    what = f"identical runs: called changed, of {len(same):,} cases"
    yield Row(what, wolves, "%", target=2 if info.is_cpu else 1, goal="at most")
    long = same[same.base_seconds > 100e-6]
    close = 100 * ((long.ratio - 1).abs() <= 0.02)
    what = "identical runs: within 2%, of cases over 100 µs"
    yield Row(what, close.mean(), "%", target=on_h100(info, 95))
    if not info.is_cpu:
        on_device = ~long.study.isin(["latency", "vadd"])
        yield Row("the same, without latency and vadd", close[on_device.to_numpy()].mean(), "%")
    for kind, cases in table[table.study == "planted"].groupby("kind"):
        found = (cases.verdict == "slower").sum()
        yield Row(f"a {kind} made {factor}× slower: found", found, f"of {PAIRS}", target=9)
