"""Square fp32 matrix multiply, from one work-item per element to the tensor cores."""

from collections.abc import Iterator

from ...axes import Choice, Count
from ...definition import Grid, Row, study_in
from ...device_info import DeviceInfo
from ...store.rounds import Rounds

KERNELS = ["naive", "tiled", "blocked", "tensor", "numpy", "clblast"]


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    more = [1000, 4096, 4100] if profile == "full" and not info.is_cpu else []
    yield {"kernel": KERNELS, "n": sorted([256 if profile == "quick" else 1024, *more])}


def figures(row: Row, rounds: Rounds) -> Row:
    return {"error": max(rounds.facts("error"))}


STUDY = study_in(
    __name__,
    axes={"kernel": Choice(KERNELS), "n": Count(most=2**30)},
    plan=plan,
    columns={"gflop_per_s": "", "error": ""},
    figures=figures,
)
