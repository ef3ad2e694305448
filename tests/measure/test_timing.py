import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from faults import BODIES, DOUBLE, doubling

import gpu_study as gs
from gpu_study.studies.shared import busy


def test_checks_of_each_kind_pass_and_fail(run):
    rows = np.array([[1.0, 2], [3, 4]])
    outputs = {
        "near": (rows * (1 + 1e-7), 1e-6, "ok"),
        "far": (rows * (1 + 1e-5), 1e-6, "wrong"),
        "nan": (rows * np.nan, 0.5, "wrong"),
        "reordered": (rows[::-1], "any_order", "ok"),
        "torn": (np.array([[1.0, 4], [3, 2]]), "any_order", "wrong"),
        "short": (rows[:1], None, "wrong"),
        "vacuous": (rows * 0, True, "error"),
        "refused": (rows + 0, lambda result, expected: False, "wrong"),
    }

    @gs.study(kind=list(outputs))
    def checked(device, kind):
        output, check, _ = outputs[kind]
        return gs.Trial(launch=tuple, result=lambda: output, expected=rows, check=check)

    assert list(run(checked).cases.status) == [status for *_, status in outputs.values()]


def test_output_that_only_the_warm_up_wrote_does_not_count(run):
    @gs.study()
    def once(device):
        trial = doubling(device, BODIES["none"])
        launches = [trial.launch]
        return gs.Trial(lambda: launches and launches.pop()(), trial.result, trial.expected)

    assert run(once).cases.status.item() == "wrong"


def test_a_study_in_plain_pyopencl_is_poisoned_and_checked_too(run):
    @gs.study(fault=["none", "in place", "warm-up only", "reads into expected"])
    def plain(device, fault):
        x = np.arange(64, dtype=np.float32)
        answer, queue = 2 * x, device.queue
        there = cl.array.to_device(queue, x)
        out = there if fault == "in place" else cl.array.zeros_like(there)
        kernel = cl.Program(device.context, DOUBLE % BODIES["none"]).build().twice
        turns = iter(range({"warm-up only": 1, "reads into expected": 0}.get(fault, 10**9)))

        def launch():
            if next(turns, None) is not None:
                kernel(queue, x.shape, None, there.data, out.data)

        def read_back():
            host = answer if fault == "reads into expected" else np.empty_like(x)
            cl.enqueue_copy(queue, host, out.data)
            return host

        reset = (lambda: there.set(x)) if fault == "in place" else None
        return gs.Trial(launch, out.get if fault == "none" else read_back, answer, reset=reset)

    assert list(run(plain).cases.status) == ["ok", "ok", "wrong", "wrong"]


def test_the_runner_waits_for_work_on_sub_devices(device):
    parts = device.in_parts
    if parts is device:
        pytest.skip("the device does not split")
    tasks = busy.Tasks(parts, 2, 1, busy.steps_for(device, 1, 0.2))
    queues = [parts.queue, parts.new_queue()]
    events = [
        one.on(queue).with_event() for one, queue in zip(tasks.launches(), queues, strict=True)
    ]
    device.wait()
    assert {event.command_execution_status for event in events} == {
        cl.command_execution_status.COMPLETE
    }
