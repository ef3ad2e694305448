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
import pytest
from faults import faulty
from helpers import GPU_STUDY, ROOT, cli, wait_for

import gpu_study as gs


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
sys.path.insert(0, {str(ROOT / "tests")!r})
import faults
from gpu_study import cli
from gpu_study.measure import start
real = start.run
start.run = lambda *_, **options: real(faults.faulty, fault="none, endless", device="pocl")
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
