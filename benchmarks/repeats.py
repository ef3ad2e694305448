"""Real repeated runs of a short sweep, which nights and nodes are made from.

`python -m benchmarks.repeats FOLDER --device nvidia` measures them and nothing else. With
GPU_STUDY_REPEATS=FOLDER, `bench_history` measures nothing and uses the runs there, of any device.
"""

from pathlib import Path

import click
import pandas as pd

import gpu_study as gs
from gpu_study.device_info import DeviceInfo
from gpu_study.measure import workers
from gpu_study.measure.choosing import select
from gpu_study.measure.discovery import list_devices
from gpu_study.measure.variables import driver_settings

from .measuring import index_of

NIGHTS = 30
STUDIES = ["submission", "latency", "pipes", "vadd", "gemm"]
AXES = {
    "submission.pattern": "multiple_queue",
    "submission.n": 2,
    "submission.group_size": 1,
    "latency.pattern": "serial, immediate, multiple_queue",
    "latency.n": 64,
    "latency.events": "off",
    "pipes.transport": "portable, buffer",
    "pipes.mode": "bulk",
    "pipes.dtype": "int4",
    "vadd.method": "resident, pinned",
    "vadd.size": "4M",
    "gemm.kernel": "tiled",
}


def whole_runs(kept: pd.DataFrame) -> list[Path]:
    return [Path(path) for path in kept.path if gs.load(path).complete]


def repeated_runs(info: DeviceInfo, folder: Path) -> list[Path]:
    """The folder's runs of this device, oldest first, after measuring those that it lacks."""
    sizes = {
        "pipes.size": "8K, 1M" if info.is_cpu else "8K, 16M",
        "gemm.n": 256 if info.is_cpu else 1024,
    }
    kept = gs.runs(folder)
    paths = whole_runs(kept[(kept.device == info.name) & (kept.platform == info.platform)])
    options = {"device": index_of(info), "results": folder, "label": "node", "progress": False}
    while len(paths) < NIGHTS:
        run = gs.run(*STUDIES, axes=AXES | sizes, **options)
        if len(run.failures):
            raise RuntimeError(run.failures.dropna(axis="columns", how="all").to_string())
        paths.append(run.path)
        workers.stop_warm()  # real nights do not share a process
    return paths


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--device", help="As for gpu-study run.")
def main(folder: Path, device: str | None) -> None:
    for info in select(list_devices(driver_settings({})), device):
        repeated_runs(info, folder)


if __name__ == "__main__":
    main()
