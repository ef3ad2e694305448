"""The roofline's ceilings: a large copy, and multiply-adds that never leave the registers."""

from collections.abc import Iterator

from ...axes import Choice
from ...definition import Grid, study_in
from ...device_info import DeviceInfo

UNITS = ["memory", "fp32", "tensor"]


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    yield {"unit": UNITS}


STUDY = study_in(
    __name__,
    axes={"unit": Choice(UNITS)},
    plan=plan,
    columns={"gflop_per_s": ""},
)
