"""Whether a kernel, an upload and a download run at the same time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyopencl as cl

from ..axes import Choice, Size
from ..definition import Grid, Study, Trial
from ..discovery import DeviceInfo
from ..errors import Skip
from ..opencl.checking import verify
from ..opencl.device import Device
from ..opencl.engines import Engine
from ..opencl.launching import in_turn
from ..opencl.transfer import downloading, uploading
from . import words
from .busy import Tasks, steps_for

COMMANDS = ["kernel+upload", "kernel+download", "upload+download", "kernel+upload+download"]
ENGINES = ["default", "copy", "compute"]


def engines_for(device: Device, engine: str) -> tuple[Device, list[Engine | None]]:
    """The engines of the kernel, the upload and the download, all on one tile."""
    if engine == "default":
        return device, [None] * 3
    if not device.info.copy_engines:
        raise Skip("the runtime does not let a program choose an engine for its copies")
    tile = [one for one in device.engines if one.device == device.engines[0].device]
    compute = next(one for one in tile if one.computes)
    copiers = [one for one in tile if not one.computes] if engine == "copy" else [compute]
    return device.in_parts, [compute, copiers[0], copiers[-1]]


def transfers(device: Device, size: int, up: cl.CommandQueue, down: cl.CommandQueue) -> list[Trial]:
    data = words.expected_words(device, size)
    sent, received = device.cached(
        ("pinned pair", size), lambda: tuple(device.pinned(len(data), np.uint32) for _ in range(2))
    )
    sent[:] = data
    there, source = device.output(len(data), np.uint32), device.upload(sent)
    device.wait()
    download = downloading(down, source, received)
    return [
        Trial(uploading(up, there.buffer, sent), there, data, queues=[up]),
        Trial(
            download,
            lambda: received,
            data,
            poison=lambda: received.fill(words.POISON),
            queues=[down],
        ),
    ]


def combined(parts: list[Trial], after_each: Callable[[cl.CommandQueue], None]) -> Trial:
    queues = [queue for part in parts for queue in part.queues or []]

    def launch() -> None:
        for part, queue in zip(parts, queues, strict=True):
            part.launch()
            after_each(queue)
        for queue in queues:
            queue.finish()

    def all_right(_: object, __: object) -> bool:
        for part in parts:
            verify(part)
        return True

    poison = in_turn([part.poison for part in parts if part.poison])
    return Trial(launch, tuple, (), check=all_right, poison=poison, queues=[])


def overlap(device: Device, commands: str, size: int, engine: str) -> Trial:
    device.require(size, size, host=5 * size)
    host, engines = engines_for(device, engine)
    compute, up, down = (host.new_queue(engine=one) for one in engines)
    upload, download = transfers(host, size, up, down)
    # A kernel as long as a copy leaves the most to gain.
    length = device.calibrated(f"upload seconds {size}", lambda: host.seconds(upload.launch))
    tasks = Tasks(host, 1, 1, steps_for(device, 1, length))
    kernel = Trial(tasks.fused().on(compute), tasks.results, tasks.expected, queues=[compute])
    parts = {"kernel": kernel, "upload": upload, "download": download}
    chosen = {name: parts[name] for name in commands.split("+")}
    baselines = {name: combined([part], cl.CommandQueue.flush) for name, part in chosen.items()}
    baselines["sequence"] = combined([*chosen.values()], cl.CommandQueue.finish)
    return replace(combined([*chosen.values()], cl.CommandQueue.flush), baselines=baselines)


def plan(profile: str, info: DeviceInfo) -> Iterator[Grid]:
    powers = {"quick": [22], "default": [20, 24], "full": [20, 24, 28]}[profile]
    engines = ENGINES[1:] if info.copy_engines else ENGINES[:1]
    yield {"commands": COMMANDS, "size": [2**power for power in powers], "engine": engines}


AXES = {"commands": Choice(COMMANDS), "size": Size(words.MAX_SIZE), "engine": Choice(ENGINES)}
STUDY = Study(overlap, AXES, plan, words.whole)
