"""Studies of a user's own through real workers: checks, faults, signals and resuming."""

import ctypes
import getpass
import json
import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pyopencl as cl
import pyopencl.array
import pytest
from helpers import GPU_STUDY, cli, wait_for

import gpu_study as gs
from gpu_study.studies import busy

DOUBLE = """kernel void twice(global const float *x, global float *out) {
    size_t i = get_global_id(0); %s; }"""
BODIES = {
    "none": "out[i] = 2 * x[i]",
    "unwritten": "if (i != 7) out[i] = 2 * x[i]",
    "syntax": "out[i] = 2 * undeclared_name",
    "segfault": "*(volatile global float *)(size_t)(8 + 0 * x[i]) = 1",
    "endless": "while (((volatile global const float *)x)[0] < 2) {} out[i] = 1",
}


def doubling(device, body, count=64, group=None, **options):
    x = np.random.default_rng(0).random(count, np.float32)
    out = device.output(count, np.float32)
    kernel = device.kernel(DOUBLE % body, "twice", device.upload(x), out)
    return gs.Trial(device.launcher(kernel, count, group), out, 2 * x, 8 * count, **options)


@gs.study(
    fault=["unwritten", "syntax", "segfault", "abort", "endless", "refused", "typo", "skip", "none"]
)
def faulty(device, fault):
    if fault == "abort":
        print("driver: out of luck", flush=True)
        ctypes.CDLL(None).abort()
    if fault == "skip":
        raise gs.Skip("not today")
    if fault == "typo":
        device.uplaod(f"{Path.home()}/x")
    return doubling(
        device, BODIES.get(fault, BODIES["none"]), group=7 if fault == "refused" else None
    )


def test_each_fault_costs_one_case_and_says_why(run):
    cases = run(faulty, timeout=6).cases.set_index("fault")
    expected = {
        "unwritten": ("wrong", "1 of 64 elements differ; element 7 is nan"),
        "syntax": ("error", "undeclared_name"),
        "segfault": ("crashed", "SIGSEGV"),
        "abort": ("crashed", "driver: out of luck"),
        "endless": ("timeout", "within 6 s"),
        "refused": ("error", "INVALID_WORK_GROUP_SIZE"),
        "typo": ("error", "in faulty: device.uplaod("),
        "skip": ("skipped", "not today"),
    }
    for fault, (status, cause) in expected.items():
        assert cases.status[fault] == status
        assert cause in cases.detail[fault]
    assert list(cases.dropna(subset=["seconds", "gb_per_s"], how="all").index) == ["none"]


@pytest.mark.parametrize("platform", gs.devices().query("native_pipes").platform)
def test_an_empty_kernel_on_native_pipes_is_never_ok(run, platform):
    @gs.study()
    def empty(device):
        from gpu_study.studies import pipes

        real = pipes.PASS_KERNEL
        pipes.PASS_KERNEL = (
            "kernel void pass(read_only pipe T a, write_only pipe T b, uint n, global uint *f) {}"
        )
        try:
            return pipes.pipes(device, "native", "item", "int4", 4096)
        finally:
            pipes.PASS_KERNEL = real

    assert run(empty, device=platform).cases.status.item() in ("wrong", "crashed")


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


def test_a_run_has_the_documented_frames_and_files(run, tmp_path):
    done = run("pipes", size="4k", dtype="INT4", mode="bulk", results=tmp_path / "my résults")
    cases = done.cases.set_index("transport")
    assert list(cases.status) == ["skipped", "ok", "ok"]
    assert cases.gb_per_s["portable"] == pytest.approx(2 * 4096 / cases.seconds["portable"] / 1e9)
    assert (cases.of_copy["buffer"], cases["size"].dtype) == (1, np.int64)
    assert set(done.samples["round"]) == {0, 1}
    assert {path.name for path in done.path.iterdir()} == {"run.json", "pipes.jsonl", "pipes.csv"}
    assert gs.load(done.path).cases.equals(done.cases)
    assert list(gs.runs(tmp_path).run) == [done.name]


def test_an_edited_kernel_file_takes_effect_in_the_same_worker(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("vadd.cl").write_text(
        '#include "factor.h"\nkernel void k(global int *out) { *out = FACTOR; }'
    )

    @gs.study()
    def mine(device):
        out = device.output(1, np.int32)
        launch = device.launcher(device.kernel("vadd.cl", "k", out), 1)
        return gs.Trial(launch, out, [2], facts={"worker": os.getpid()})

    Path("factor.h").write_text("#define FACTOR 2")
    assert run(mine).cases.worker.item() == run(mine).cases.worker.item()
    assert run("vadd", method="resident", size=4).cases.status.item() == "ok"  # it has its own file
    Path("factor.h").write_text("#define FACTOR 3")
    assert run(mine).cases.status.item() == "wrong"


def test_driver_variables_take_effect_and_only_they_are_recorded(run, monkeypatch):
    monkeypatch.setenv("CUDA_API_TOKEN", "hunter2")
    one_unit = {"POCL_CPU_MAX_CU_COUNT": "1", "POCL_MAX_PTHREAD_COUNT": "1"}
    done = run("submission", pattern="multiple_queue,fused", n=2, group_size=1, env=one_unit)
    assert done.device["compute_units"] == 1
    assert list(done.cases.in_flight) == [1, 1]
    assert "concurrent" not in set(done.cases.verdict)
    assert one_unit.items() <= done.header["env"].items()
    assert "hunter2" not in (done.path / "run.json").read_text()


def test_a_labelled_run_names_no_user_home_or_host(run):
    private = [str(Path.home()), socket.gethostname(), getpass.getuser()]

    @gs.study()
    def leaky(device):
        raise OSError(" ".join(private))

    done = run(leaky, label="node")
    assert done.cases.detail.item().startswith("OSError: ~ <")
    words = " ".join(path.name + " " + path.read_text() for path in done.path.iterdir())
    assert not set(private) & set(words.replace('"', " ").replace("\\n", " ").split())


def test_device_all_measures_each_device_into_its_own_folder(run):
    runs = run("vadd", method="resident", size="4K", device="all")
    assert len({one.path for one in runs}) == len(gs.devices())


SWEEP = ["run", "latency", "--device", "pocl", "--rounds", "12", "-a", "n=16"]


def started(tmp_path, *command):
    process = subprocess.Popen(
        command or [*GPU_STUDY, *SWEEP], cwd=tmp_path, stderr=subprocess.PIPE
    )
    record = wait_for(
        lambda: [file for file in tmp_path.glob("results/*/*.jsonl") if file.stat().st_size]
    )
    return process, record[0]


def test_a_killed_run_resumes_to_every_case_exactly_once(tmp_path):
    process, record = started(tmp_path)
    process.kill()
    process.communicate()
    kept = record.read_bytes().rpartition(b"\n")[0]
    record.write_bytes(kept + b'\n{"case":{"pattern":"ser')
    assert not gs.load(record.parent).complete

    assert cli("run", "--resume", record.parent).returncode == 0
    assert record.read_bytes().startswith(kept)
    lines = [json.loads(line) for line in record.read_text().splitlines()]
    assert len({(str(line["case"]), line["round"]) for line in lines}) == len(lines)
    assert gs.load(record.parent).complete


STUCK = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
import test_runner
from gpu_study import cli, runner
real = runner.run
runner.run = lambda *_, **options: real(test_runner.faulty, fault="none, endless", device="pocl")
cli.main(["run"])
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_an_endless_kernel_and_keeps_what_was_finished(tmp_path, stop):
    process, record = started(tmp_path, sys.executable, "-c", STUCK)
    children = psutil.Process(process.pid).children()
    worker = max(children, key=lambda child: child.memory_info().rss)
    spent = worker.cpu_times().user
    wait_for(lambda: worker.cpu_times().user > spent + 2)
    process.send_signal(stop)
    _, words = process.communicate(timeout=20)
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
    assert list(gs.load(record.parent).cases.status) == ["ok"]
    if stop != signal.SIGKILL:
        assert process.returncode == 128 + stop
        assert b"--resume" in words and b"Traceback" not in words


def test_a_disk_that_fills_gives_a_clear_error_and_a_run_that_resumes(tmp_path):
    process, record = started(tmp_path)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, [record.stat().st_size + 5000] * 2)
    words = process.communicate()[1].decode()
    assert process.returncode == 2
    assert "Cannot write" in words and "--resume" in words and "Traceback" not in words
    assert gs.run(resume=record.parent, progress=False).complete


def test_resuming_refuses_another_driver_and_needs_your_own_study(run):
    done = run(faulty, fault="none")
    with pytest.raises(gs.StudyError, match="study of your own"):
        gs.run(resume=done.path)
    assert gs.run(faulty, resume=done.path, progress=False).samples.equals(done.samples)
    file = done.path / "run.json"
    file.write_text(file.read_text().replace('"driver": "', '"driver": "older '))
    with pytest.raises(gs.StudyError, match="driver older"):
        gs.run(faulty, resume=done.path)


def test_two_runs_on_one_device_take_turns(tmp_path):
    first, record = started(tmp_path)
    first.send_signal(signal.SIGSTOP)
    second = subprocess.Popen([*GPU_STUDY, *SWEEP], cwd=tmp_path, stderr=subprocess.PIPE)
    try:
        assert second.stderr.readline().startswith(b"Waiting for another run")
        assert list(tmp_path.glob("results/*")) == [record.parent]
    finally:
        first.send_signal(signal.SIGCONT)
    for process in (first, second):
        process.communicate()
    assert [gs.load(path).complete for path in tmp_path.glob("results/*")] == [True, True]


def test_check_exits_1_for_serial():
    done = cli("check", "Serial", "-n", 3, "--device", "pocl")
    assert done.returncode == 1
    assert all(word in done.stdout for word in ("t1", "tN", "speedup", "1 in flight", "verdict"))


def test_a_run_with_nothing_to_measure_exits_2(tmp_path):
    done = cli("run", "pipes", "--device", "pocl", "-a", "transport=native", cwd=tmp_path)
    assert done.returncode == 2
    assert "Nothing could be measured: the runtime has no native pipes" in done.stderr


def test_a_study_that_cannot_work_is_refused_where_it_is_defined():
    with pytest.raises(gs.StudyError, match=r"must take \(device, count\)"):
        gs.study(count=[1])(doubling)
    with pytest.raises(gs.StudyError, match="Rename that axis"):
        gs.study(rounds=[1])(doubling)
