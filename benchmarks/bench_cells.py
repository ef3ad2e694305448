"""How well the reference's 72 pipe cells agree between two runs, by each clock.

GPU_STUDY_TWO_RUNS=first:second names the runs, such as those of two hosts with the same card.
Without it, both are measured here.
"""

import os
from collections.abc import Iterator
from itertools import product

import pandas as pd

import gpu_study as gs
from gpu_study.device_info import DeviceInfo
from gpu_study.measure import workers

from .measuring import Measured, on_h100
from .table import Row

CELLS = {
    "mode": ["item", "reserve", "work_group", "sub_group"],
    "dtype": ["int", "int4", "int16"],
    "size": [2**power for power in (12, 13, 16, 18, 20, 22)],
}
SMALL = 2**20


def measured(info: DeviceInfo) -> gs.Run:
    run = Measured(info, "pipes", transport="portable", **CELLS).run
    workers.stop_warm()  # real runs do not share a process
    return run


def times_of(run: gs.Run) -> pd.DataFrame:
    """A cell that has no figure agrees with nothing."""
    cases = run.study("pipes").query("transport == 'portable'").set_index(list(CELLS))
    every_cell = pd.MultiIndex.from_tuples(list(product(*CELLS.values())), names=list(CELLS))
    return cases.reindex(index=every_cell, columns=["seconds", "device_seconds"])


def rows(info: DeviceInfo) -> Iterator[Row]:
    named = os.environ.get("GPU_STUDY_TWO_RUNS")
    runs = map(gs.load, named.split(os.pathsep)) if named else (measured(info) for _ in range(2))
    first, second = map(times_of, runs)
    agrees = 100 * ((second / first - 1).abs() <= 0.02)
    small = agrees[agrees.index.get_level_values("size") <= SMALL]
    what = f"the 72 pipe cells in two {'given runs' if named else 'runs here'}: within 2%, by the"
    yield Row(f"{what} device's clock", agrees.device_seconds.mean(), "%", target=on_h100(info, 95))
    yield Row(f"{what} host's clock", agrees.seconds.mean(), "%")
    yield Row("those up to 1 MiB, by the device's clock", small.device_seconds.mean(), "%")
    yield Row("those up to 1 MiB, by the host's clock", small.seconds.mean(), "%")
