"""A planted step must be placed on its night and a slow node named, and nothing else."""

import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import gpu_study as gs
from gpu_study.device_info import DeviceInfo
from gpu_study.store.outcomes import Key, key_of, outcomes

from .repeats import NIGHTS, repeated_runs, whole_runs
from .staging import restage
from .table import Row

TRIALS, FLEETS, NODES, PLANTED = 20, 10, 64, 3
SERIES = 2000
SUBMITTING = 8e-6  # seconds for a launch from Python, at the most


def rows(info: DeviceInfo) -> Iterator[Row]:
    if kept := os.environ.get("GPU_STUDY_REPEATS"):
        yield from rows_of(whole_runs(gs.runs(kept)))
        return
    with TemporaryDirectory() as folder:
        yield from rows_of(repeated_runs(info, Path(folder)))


def rows_of(runs: list[Path]) -> Iterator[Row]:
    first, chance = gs.load(runs[0]), random.Random(0)
    is_cpu, cases = first.device["type"] == "cpu", device_bound(first)
    yield Row(
        f"real runs of {first.device['name']} that nights and nodes are made of", len(runs), ""
    )
    factor = 1.5 if is_cpu else 1.1
    month = list(islice(cycle(runs), NIGHTS))
    placed = sum(
        steps_placed(month, chance.sample(cases, PLANTED), factor, chance) for _ in range(TRIALS)
    )
    what = f"{NIGHTS} nights: a {factor}× step placed on its night, of {TRIALS * PLANTED} planted"
    yield Row(what, 100 * placed / (TRIALS * PLANTED), "%", target=None if is_cpu else 90)

    as_measured = nights(month)
    each = as_measured.run[as_measured.clock.notna()].value_counts().max()
    yield Row(f"the nights as measured: steps in {each} case series", as_measured.step.count(), "")
    shuffles = math.ceil(SERIES / each)
    false = sum(nights(chance.sample(month, NIGHTS)).step.count() for _ in range(shuffles))
    what = f"the same nights shuffled: false steps, in {shuffles * each:,} case series"
    target = None if is_cpu else 1
    yield Row(what, 1000 * false / (shuffles * each), "per 1,000", target=target, goal="at most")

    fleets = [fleet(runs, chance.sample(cases, PLANTED), chance) for _ in range(FLEETS)]
    named, healthy = map(sum, zip(*fleets, strict=True))
    what = f"{NODES} nodes: the one that is 1.3× slower in {PLANTED} cases is named with them"
    yield Row(what, named, f"of {FLEETS}", target=None if is_cpu else FLEETS)
    what = f"healthy nodes named, in those {FLEETS} fleets"
    yield Row(what, healthy, "", target=None if is_cpu else 0, goal="at most")

    table = pd.concat(gs.compare(*pair) for pair in combinations(map(gs.load, runs), 2))
    wolves = 100 * table.verdict[table.ratio.notna()].isin(["faster", "slower"]).mean()
    what = f"every two of those runs: called changed, of {table.ratio.count():,} cases"
    yield Row(what, wolves, "%", target=2 if is_cpu else 1, goal="at most")


def device_bound(run: gs.Run) -> list[Key]:
    """The cases that keep a device busy for longer than it takes to submit them."""
    return [
        key
        for key, outcome in outcomes(run).items()
        if outcome.status == "ok"
        and outcome.clocks["host"].seconds > SUBMITTING
        and key[0] != "latency"
        and ("method", "pinned") not in key[1]
        and ("size", 8192) not in key[1]
    ]


def nights(
    runs: Sequence[Path], factors: Mapping[Key, float] | None = None, first: int = 0
) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        for night, run in enumerate(runs):
            slowed = factors if factors and night >= first else {}
            restage(run, Path(folder, str(night)), night, "node", slowed)
        return gs.history(folder)


def keys_in(rows: pd.DataFrame) -> set[Key]:
    axes = rows.loc[:, "study":"status"].iloc[:, 1:-1]
    cases = (case.dropna().to_dict() for _, case in axes.astype(object).iterrows())
    return set(map(key_of, rows.study, cases))


def steps_placed(runs: list[Path], cases: list[Key], factor: float, chance: random.Random) -> int:
    first = chance.randrange(3, len(runs) - 2)
    table = nights(runs, dict.fromkeys(cases, factor), first)
    return len(keys_in(table[(table.step > 1) & (table.run == str(first))]) & {*cases})


def fleet(runs: list[Path], cases: list[Key], chance: random.Random) -> tuple[bool, int]:
    """Whether the slow node is named with just its cases, and how many other nodes are named."""
    slow = chance.randrange(NODES)
    with TemporaryDirectory() as folder:
        for node in range(NODES):
            factors = dict.fromkeys(cases, 1.3) if node == slow else {}
            restage(runs[node % len(runs)], Path(folder, str(node)), 0, str(node), factors)
        by_case, by_study = gs.side_by_side(folder, per="case"), gs.side_by_side(folder)
    found = keys_in(by_case[by_case.outlier & (by_case.label == str(slow))])
    return found == {*cases}, len({*by_study.label[by_study.outlier]} - {str(slow)})
