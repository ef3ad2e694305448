"""How fast packets move from pipe to pipe, on native pipes and on the portable one."""

from collections.abc import Iterator

from ...axes import Choice, Size
from ...definition import Case, Grid, Row, study_in
from ...device_info import DeviceInfo
from ...store.intervals import Estimate
from ...store.rounds import Rounds
from ..shared.sizes import MAX_SIZE, whole

PACKET_BYTES = {"int": 4, "int4": 16, "int16": 64}
MODES = ["item", "reserve", "work_group", "sub_group", "bulk"]
TRANSPORTS = ["native", "portable", "buffer"]


def tidy(case: Case) -> Case:
    whole(case, PACKET_BYTES[case["dtype"]], f"{case['dtype']} packets")
    return case | {"mode": None} if case["transport"] == "buffer" else case


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    reference = [12, 13, 16, 18, 20, 22]
    every_mode, bulk_only = {
        ("quick", True): ([12, 18], []),
        ("quick", False): ([12, 22], [28]),
        ("default", True): (reference, [26]),
        ("default", False): ([*reference, 24], [26, 30]),
        ("full", True): ([*reference, 24], [26, 28, 30]),
        ("full", False): ([*reference, 24, 26, 28, 30], []),
    }[profile, info.is_cpu]
    dtypes = ["int4"] if profile == "quick" else list(PACKET_BYTES)
    # A CPU takes long over the large sizes, and bulk mode hardly depends on the packet type.
    bulk_dtypes = ["int4"] if info.is_cpu and profile != "full" else dtypes
    for modes, types, powers in ((MODES, dtypes, every_mode), (["bulk"], bulk_dtypes, bulk_only)):
        sizes = [2**power for power in powers]
        yield {"transport": TRANSPORTS, "mode": modes, "dtype": types, "size": sizes}


def figures(row: Row, rounds: Rounds) -> Row:
    return (rounds.ratio("copy") if "copy_seconds" in row else Estimate(1, 1, 1)).columns("of_copy")


STUDY = study_in(
    __name__,
    axes={
        "transport": Choice(TRANSPORTS),
        "mode": Choice(MODES),
        "dtype": Choice(PACKET_BYTES),
        "size": Size(MAX_SIZE),
    },
    plan=plan,
    tidy=tidy,
    columns={"gb_per_s": "", "of_copy": "", "capacity": "count", "passes": "count"},
    figures=figures,
)
