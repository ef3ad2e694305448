"""Vector add from host memory to host memory, from the plain way to the link's limit."""

from collections.abc import Iterator

from ...axes import Choice, Size
from ...definition import Grid, Row, study_in
from ...device_info import DeviceInfo
from ...store.intervals import estimate
from ...store.rounds import Rounds
from ..shared.sizes import whole

METHODS = ["numpy", "pageable", "pinned", "mapped", "pipelined", "resident"]


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    usual = [14, 18, 22, 25] if info.is_cpu else [14, 18, 22, 25, 28]
    powers = {"quick": [16, 22], "default": usual, "full": range(14, 29, 2)}[profile]
    yield {"method": METHODS, "size": [2**power for power in powers]}


def figures(row: Row, rounds: Rounds) -> Row:
    rates: Row = {}
    for part, vectors in (("upload", 2), ("download", 1)):
        if f"{part}_seconds" in row:
            rate = estimate(rounds.of(part)).rate(vectors * row["size"] / 1e9)
            rates |= rate.columns(f"{part}_gb_per_s")
    return rates


STUDY = study_in(
    __name__,
    axes={"method": Choice(METHODS), "size": Size()},
    plan=plan,
    tidy=whole,
    columns={"gb_per_s": ""},
    figures=figures,
)
