"""The portable pipe beside the native one and the plain copy, and a stress run."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import geometric_mean

import gpu_study as gs
from gpu_study.axes import size_text
from gpu_study.definition import Trial
from gpu_study.device_info import DeviceInfo
from gpu_study.measure.checking import verify
from gpu_study.opencl.device import Device
from gpu_study.studies.pipes import MODES
from gpu_study.studies.pipes import trial as pipes
from gpu_study.studies.streaming import trial as streaming

from .measuring import Measured, on_h100
from .table import Row

MIB, GIB = 2**20, 2**30
TYPES = list(pipes.PACKET_BYTES)
# GB/s on an H100 of a fetch-add ring with no check for full or empty.
UNCHECKED = {"item": (298, 851, 1943), "work_group": (484, 1283, 2335)}
STRESS_PASSES = 151  # of 2^26 packets: over 10^10, and the 32-bit cursors wrap


def against_native(info: DeviceInfo) -> Iterator[Row]:
    cases = Measured(info, "pipes", size="256K, 1M, 4M").run.cases.query("status == 'ok'")
    means = cases.groupby(["mode", "transport"]).gb_per_s.agg(geometric_mean)
    for mode in MODES:
        what, ours = f"pipe {mode}, 256 KiB to 4 MiB", means.get((mode, "portable"))
        yield Row(what, ours, "GB/s", "native pipe", means.get((mode, "native")), 2)
    best = cases[cases["size"] == 4 * MIB].groupby(["dtype", "transport"]).gb_per_s.max()
    for dtype in TYPES:
        ours, native, copy = (best.get((dtype, name)) for name in ("portable", "native", "buffer"))
        yield Row(f"best mode, {dtype}, 4 MiB", ours, "GB/s", "native pipe", native, 5, limit=copy)


def against_copy(info: DeviceInfo) -> Iterator[Row]:
    found = Measured(info, "pipes", transport="portable", mode=["bulk", *UNCHECKED], size=GIB)
    for index, dtype in enumerate(TYPES):
        for mode in ("bulk", *UNCHECKED):
            ours = found.figure("gb_per_s", "pipes", mode=mode, dtype=dtype)
            copy = ours and ours / found.figure("of_copy", "pipes", mode=mode, dtype=dtype)
            what = f"pipe {mode}, {dtype}, 1 GiB"
            if mode == "bulk":
                yield Row(what, ours, "GB/s", "plain copy", copy, on_h100(info, 0.97))
            else:
                yield Row(
                    what, ours, "GB/s", target=on_h100(info, UNCHECKED[mode][index]), limit=copy
                )


def odd_sizes(info: DeviceInfo) -> Iterator[Row]:
    for odd, neighbour in [(1_000_000, MIB)] + [(1_000_000_064, GIB)] * (not info.is_cpu):
        found = Measured(
            info,
            "pipes",
            transport="portable",
            dtype="int4",
            size=[odd, neighbour],
            rounds=9 if odd < MIB else 3,
        )
        ours, theirs = (
            {mode: found.figure("gb_per_s", "pipes", mode=mode, size=size) for mode in MODES}
            for size in (odd, neighbour)
        )
        mode = max(
            (mode for mode in ours if ours[mode]),
            key=lambda mode: abs(ours[mode] / theirs[mode] - 1),
        )
        what = f"pipe of {size_text(odd)}, furthest mode ({mode})"
        yield Row(what, ours[mode], "GB/s", size_text(neighbour), theirs[mode], 0.1, "within")


@gs.study(mode=[*MODES, "streaming"])
def stress(device: Device, mode: str) -> Trial:
    """A packet that is lost, doubled or torn in any pass is still wrong after the last."""
    facts = {"packets": STRESS_PASSES * GIB // 16}
    if mode != "streaming":
        trial = pipes.through_pipes(device, False, mode, "int4", GIB, STRESS_PASSES, 1)
        return replace(trial, facts=facts)
    trial = streaming.through_pipe(device, GIB, 4 * MIB)
    for _ in range(STRESS_PASSES):
        trial.poison()
        trial.launch()
        device.wait()
        verify(trial)
    return replace(trial, facts=facts)


def rows(info: DeviceInfo) -> Iterator[Row]:
    yield from against_native(info) if info.is_cpu else against_copy(info)
    yield from odd_sizes(info)
    if not info.is_cpu:
        least = Measured(info, stress, rounds=1).run.cases.packets.min(skipna=False)
        yield Row(
            "stress: intact in each mode, and streaming", least / 1e9, "billion packets", target=10
        )
