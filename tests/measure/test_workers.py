import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil

from gpu_study.measure import workers
from gpu_study.measure.workers import Worker, keep_warm, warm_worker


def test_a_run_in_another_thread_neither_shares_our_worker_nor_stops_it():
    ours = warm_worker({})
    ours.start()
    with ThreadPoolExecutor(1) as other:
        theirs = other.submit(warm_worker, {}).result()
        other.submit(keep_warm, Worker({})).result()
    assert theirs is not ours and ours.is_running
    assert warm_worker({}) is ours and workers.warm == [ours]
    assert warm_worker({"POCL_AFFINITY": "0"}) is not ours and not ours.is_running


def test_a_child_that_has_just_ended_spares_no_other(monkeypatch):
    with subprocess.Popen(["sleep", "5"]) as ended, subprocess.Popen(["sleep", "5"]) as running:
        children = [psutil.Process(one.pid) for one in (ended, running)]
        ended.kill()
        ended.wait()
        monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: children)
        worker = Worker({})
        worker.start()
        worker.stop()
        assert running.wait() < 0
