import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_wrong, edit, measure
from hypothesis import given
from hypothesis import strategies as st

import gpu_study as gs
from gpu_study.opencl.device import Device
from gpu_study.studies.shared import busy
from gpu_study.studies.submission import PATTERNS
from gpu_study.studies.submission import trial as submission


def test_submission_figures_follow_their_definitions(copy):
    case = {"pattern": "immediate", "n": 4, "group_size": 1}
    samples = {"case": [0.021, 0.02, 0.019], "kernel": [0.01, 0.01, 0.011], "fused": [0.01]}
    record = {"case": case, "status": "ok", "samples": samples, "facts": {"in_flight": 1}}
    (copy / "submission.jsonl").write_text(
        "".join(json.dumps(record | {"round": n}) + "\n" for n in range(3))
    )
    row = gs.load(copy).study("submission").iloc[0]
    figures = row[["speedup", "speedup_limit", "speedup_best", "kernel_seconds", "drift"]]
    assert list(figures) == pytest.approx([2, 4, 0.04 / 0.019, 0.01, 0.1])
    assert (row.verdict, row.witness_agrees, row.rule_best, row.rule_ratio) == (
        "partial",
        False,
        False,
        False,
    )


@given(st.integers(0, 2**32 - 1), st.integers(0, 300))
def test_the_closed_form_matches_the_chain(start, steps):
    x = start
    for _ in range(steps):
        x = (x * busy.FACTOR + busy.INCREMENT) % 2**32
    assert busy.chain(np.array([start], np.uint32), steps)[0] == x


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(("n", "group_size"), [(1, 1), (3, 256)])
def test_every_pattern_runs_every_task(device, pattern, n, group_size):
    facts = measure(device, submission.submission, pattern, n, group_size)["facts"]
    assert sorted(map(int, facts["order"].split())) == list(range(2 * n))
    assert 1 <= facts["in_flight"] <= (1 if pattern in ("serial", "immediate_barrier") else n)


@pytest.mark.parametrize("pattern", ["batched", "multiple_list"])
def test_lists_without_command_buffers_are_named_a_substitute(device, pattern):
    without = Device(replace(device.info, command_buffers=False), device.queue.device)
    facts = measure(without, submission.submission, pattern, 3, 1)["facts"]
    assert "substitute" in facts["mechanism"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("step < steps", "step + 1 < steps"),
        (r"results\[item\] = x", "if (task != 2) results[item] = x"),
        (r"atomic_inc\(counter\)", "0"),
    ],
)
def test_a_task_that_falls_short_is_reported_wrong(device, monkeypatch, old, new):
    edit(monkeypatch, "busy.cl", old, new)
    assert_wrong(device, submission.submission, "multiple_queue", 3, 1)


def test_the_witness_counts_overlap_and_not_kernels(device, monkeypatch):
    tasks = busy.Tasks(device, 3, 1, 1)
    for order, most in (([0, 1, 2, 3, 4, 5], 1), ([0, 2, 1, 4, 3, 5], 2), ([0, 5, 1, 4, 2, 3], 3)):
        monkeypatch.setattr(tasks, "tickets", lambda order=order: np.array(order, np.uint32) + 7)
        assert tasks.in_flight() == most
