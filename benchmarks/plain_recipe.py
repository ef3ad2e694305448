"""A user's own pyopencl program, which tries the report's recipe on kernels of several lengths.

It takes a device's name and position, a recipe and the lengths in µs, and prints times as JSON.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import pyopencl as cl

import gpu_study as gs

KERNELS, ROUNDS, REPEATS = 128, 15, 3
ONE = (1,)
SOURCE = """
kernel void spin(global uint *out, uint task, uint steps, uint factor) {
    uint x = task;
    for (uint step = 0; step < steps; step++) x = (x * factor + 1) ^ (steps >> 31);
    out[task] = x;
}"""

Action = Callable[[], object]


class Work:
    """Independent kernels, each an object with its own arguments, in a new context."""

    def __init__(self, device: cl.Device, steps: int) -> None:
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.out = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, 4 * KERNELS)
        program = cl.Program(self.context, SOURCE).build(cache_dir=False)
        self.kernels = [cl.Kernel(program, "spin") for _ in range(KERNELS)]
        self.set_steps(steps)

    def set_steps(self, steps: int) -> None:
        self.steps = steps
        for task, kernel in enumerate(self.kernels):
            kernel.set_args(self.out, *np.array([task, steps, 1], np.uint32))

    def on_one_queue(self, count: int = KERNELS) -> Action:
        launches = [gs.Launch(self.queue, kernel, ONE, ONE) for kernel in self.kernels[:count]]

        def run_all() -> None:
            for launch in launches:
                launch()
            self.queue.finish()

        return run_all

    def by_recipe(self, recipe: str) -> Action:
        names = {"context": self.context, "kernels": self.kernels}
        names |= {"global_size": ONE, "local_size": ONE}
        exec(recipe, names)
        return names["run_all"]  # type: ignore[return-value]

    def on_a_queue_each(self) -> Action:
        """The obvious recipe, which the first release gave. Making its queues is not timed."""
        queues = [cl.CommandQueue(self.context) for _ in self.kernels]

        def run_all() -> None:
            for queue, kernel in zip(queues, self.kernels, strict=True):
                gs.launch(queue, kernel, ONE, ONE)
                queue.flush()
            for queue in queues:
                queue.finish()

        return run_all

    def check(self, run_all: Action) -> None:
        out = np.zeros(KERNELS, np.uint32)
        cl.enqueue_copy(self.queue, self.out, out)
        self.queue.finish()
        run_all()
        cl.enqueue_copy(self.queue, out, self.out)
        np.testing.assert_array_equal(out, np.arange(KERNELS) + self.steps)


def seconds(run_all: Action) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        run_all()
        times.append(time.perf_counter() - began)
    return median(times)


def main(name: str, position: str, recipe: str, *lengths: str) -> None:
    listed = (enumerate(platform.get_devices()) for platform in cl.get_platforms())
    device = next(
        device
        for devices in listed
        for place, device in devices
        if place == int(position) and name in device.name
    )
    # Many queues slow their whole context down, so that recipe gets one to itself.
    rival = Work(device, 2_000_000)
    steps_per_us = rival.steps / (seconds(rival.on_one_queue(1)) * 1e6)
    queue_each = rival.on_a_queue_each()
    found = {}
    for length in lengths:
        work = Work(device, round(steps_per_us * int(length)))
        rival.set_steps(work.steps)
        ways = {
            "one queue": work.on_one_queue(),
            "recipe": work.by_recipe(re.sub(r"QUEUES\[\d+\]", f"QUEUES.get({length}, 1)", recipe)),
            "a queue each": queue_each,
        }
        for run_all in ways.values():
            (rival if run_all is queue_each else work).check(run_all)
        rounds = [[seconds(run_all) for run_all in ways.values()] for _ in range(ROUNDS)]
        found[length] = dict(zip(ways, np.median(rounds, axis=0), strict=True))
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
