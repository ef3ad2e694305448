"""What one tiny launch costs under each pattern, with and without events."""

from collections.abc import Iterator

from ...axes import Choice, Count
from ...definition import Grid, study_in
from ...device_info import DeviceInfo
from ...opencl.pattern_names import NAMES
from ...store.intervals import estimate
from ...store.rounds import Rounds
from ...trial import MAIN, Row
from ..submission import ALL_PATTERNS, MAX_N

EVENTS = ["off", "on", "profiling"]


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    # With `events` as an axis, multiple_queue_events says nothing new.
    usual = [name for name in NAMES if name != "multiple_queue_events"]
    yield {"pattern": usual, "n": [64] if profile == "quick" else [1, 64], "events": EVENTS}


def figures(row: Row, rounds: Rounds) -> Row:
    return estimate(rounds.of(MAIN)).times(1e6 / row["n"]).columns("us_per_launch")


STUDY = study_in(
    __name__,
    axes={"pattern": Choice(ALL_PATTERNS), "n": Count(MAX_N), "events": Choice(EVENTS)},
    plan=plan,
    columns={"us_per_launch": "", "mechanism": ""},
    figures=figures,
)
