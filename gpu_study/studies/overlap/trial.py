"""A kernel and copies on queues of their own, together and in sequence."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyopencl as cl

from ...definition import Trial
from ...errors import Skip
from ...measure.calibration import least_seconds
from ...opencl.device import Device
from ...opencl.engines import Engine
from ...opencl.launching import in_turn
from ...opencl.transfer import downloading, uploading
from ..shared.busy import Tasks, steps_for
from ..shared.words import POISON, expected_words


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
    data = expected_words(device, size)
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
            poison=lambda: received.fill(POISON),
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

    def outputs() -> list[object]:
        return [part.result() for part in parts]

    def all_right(results: list[object], answers: list[object]) -> bool:
        return all(map(np.array_equal, results, answers))  # type: ignore[arg-type]

    answers = [part.expected for part in parts]
    poison = in_turn([part.poison for part in parts if part.poison])
    return Trial(launch, outputs, answers, check=all_right, poison=poison, queues=[])


def overlap(device: Device, commands: str, size: int, engine: str) -> Trial:
    device.require(size, size, host=5 * size)
    host, engines = engines_for(device, engine)
    compute, up, down = (host.new_queue(engine=one) for one in engines)
    upload, download = transfers(host, size, up, down)
    # A kernel as long as a copy leaves the most to gain.
    length = device.calibrated(f"upload seconds {size}", lambda: least_seconds(host, upload.launch))
    tasks = Tasks(host, 1, 1, steps_for(device, 1, length))
    kernel = Trial(tasks.fused().on(compute), tasks.results, tasks.expected, queues=[compute])
    parts = {"kernel": kernel, "upload": upload, "download": download}
    chosen = {name: parts[name] for name in commands.split("+")}
    baselines = {name: combined([part], cl.CommandQueue.flush) for name, part in chosen.items()}
    baselines["sequence"] = combined([*chosen.values()], cl.CommandQueue.finish)
    return replace(combined([*chosen.values()], cl.CommandQueue.flush), baselines=baselines)
