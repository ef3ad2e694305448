"""A producer and a consumer that run together through a small pipe, against one after the other."""

from collections.abc import Iterator

from ...axes import Size
from ...definition import Case, Grid, Row, study_in
from ...device_info import DeviceInfo
from ...errors import StudyError
from ...store.rounds import Rounds
from ..shared.sizes import MAX_SIZE, whole

PACKET = 16
SMALLEST_CAPACITY = 2**17


def tidy(case: Case) -> Case:
    if case["capacity"].bit_count() != 1:
        raise StudyError(f"capacity {case['capacity']:,} is not a power of two, such as 1M or 8M.")
    return whole(case, PACKET, "packets")


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    capacities, sizes = {
        ("quick", True): ([20], [24]),
        ("quick", False): ([24], [28]),
        ("default", True): ([17, 20, 23], [25]),
        ("default", False): ([21, 23, 24, 26], [30]),
        ("full", True): ([17, 18, 20, 22, 23], [24, 26, 28]),
        ("full", False): ([20, 21, 22, 23, 24, 25, 26], [28, 30]),
    }[profile, info.is_cpu]
    yield {"capacity": [2**power for power in capacities], "size": [2**power for power in sizes]}


def figures(row: Row, rounds: Rounds) -> Row:
    return {"speedup_limit": rounds.ratio("sequence", "copy").value}


STUDY = study_in(
    __name__,
    axes={"capacity": Size(2**30, least=SMALLEST_CAPACITY), "size": Size(MAX_SIZE)},
    plan=plan,
    tidy=tidy,
    columns={"gb_per_s": "", "speedup": ""},
    figures=figures,
)
