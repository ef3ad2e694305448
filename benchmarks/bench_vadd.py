"""The pipelined vector add beside the plain ways and the link's floor."""

from collections.abc import Iterator

from gpu_study.discovery import DeviceInfo

from .measuring import Measured, on_h100
from .table import Row


def rows(info: DeviceInfo) -> Iterator[Row]:
    found = Measured(info, "vadd", size="256M")

    def ms(method: str, column: str = "seconds") -> float | None:
        seconds = found.figure(column, "vadd", method=method)
        return seconds and seconds * 1e3

    def rate(method: str) -> float | None:
        return found.figure("gb_per_s", "vadd", method=method)

    best = "mapped" if info.unified_memory else "pipelined"
    what = f"vadd {best}, 2^26 floats"
    yield Row(what, rate(best), "GB/s", "pageable", rate("pageable"), on_h100(info, 6))
    yield Row(what, rate(best), "GB/s", "numpy", rate("numpy"))
    if not info.unified_memory:
        floor = ms("pinned", "upload_seconds")
        yield Row(what, ms(best), "ms", "the uploads alone", floor, on_h100(info, 1.15), "at most")
