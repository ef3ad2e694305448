"""The worker must not grow from sweep to sweep."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import psutil

import gpu_study as gs
from gpu_study.device_info import DeviceInfo
from gpu_study.measure import workers

from .measuring import index_of
from .table import Row


def rows(info: DeviceInfo) -> Iterator[Row]:
    workers.stop_warm()
    sizes = []
    with TemporaryDirectory() as results:
        for _ in range(5):
            gs.run(device=index_of(info), profile="quick", results=results, progress=False)
            sizes.append(
                max(child.memory_info().rss for child in psutil.Process().children()) / 2**20
            )
    yield Row(
        "worker after 5 sweeps of every study",
        sizes[-1],
        "MiB",
        "after 2",
        sizes[1],
        1.05,
        "at most",
    )
