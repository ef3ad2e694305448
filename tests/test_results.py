"""Saved runs: the format, the figures drawn from it, and comparisons."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import FROZEN, cli, saved_run
from hypothesis import given
from hypothesis import strategies as st

import gpu_study as gs
from gpu_study import store
from gpu_study.intervals import Estimate, estimate, verdict


def test_the_frozen_version_1_run_opens_whole():
    run = gs.load(FROZEN)
    assert run.complete
    for study in run.axes:
        then = pd.read_csv(FROZEN / f"{study}.csv")
        numbers = (
            then.select_dtypes("number")
            .dropna(axis="columns", how="all")
            .drop(columns="order", errors="ignore")
        )
        now = run.study(study)
        assert list(now.status) == list(then.status)
        np.testing.assert_allclose(
            now[numbers.columns].astype(float), numbers, rtol=1e-8, atol=1e-12
        )


def test_reading_plotting_and_rendering_never_import_opencl():
    code = (
        "import sys, gpu_study as gs, gpu_study.rendering; run = gs.load(sys.argv[1]); "
        "gs.plot.speedup(run); gs.compare(run, run); gs.notebook; assert 'pyopencl' not in "
        "sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, FROZEN], check=True)


def test_measuring_never_imports_jupyter_or_matplotlib(tmp_path):
    code = (
        "import sys, gpu_study as gs; gs.run('vadd', size=4, method='numpy'); "
        "assert not {'IPython', 'jupyter_client', 'nbformat', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "run")


def test_a_record_cut_anywhere_loads_up_to_the_cut(copy):
    whole = (copy / "vadd.jsonl").read_bytes()
    for cut in range(0, len(whole), 397):
        (copy / "vadd.jsonl").write_bytes(whole[:cut])
        assert sum(map(len, gs.load(copy).records["vadd"].values())) == whole[:cut].count(b"\n")


@pytest.mark.parametrize("damage", [b"\0\0\xff", b"[]", b'{"case":{},"round":0,"status":"ok"}'])
def test_damage_inside_a_record_is_reported_by_file_and_line(copy, damage):
    lines = (copy / "pipes.jsonl").read_bytes().split(b"\n")
    (copy / "pipes.jsonl").write_bytes(b"\n".join([*lines[:2], damage, *lines[3:]]))
    with pytest.raises(gs.StudyError, match=r"pipes\.jsonl, line 3 is damaged"):
        gs.load(copy)


def test_a_newer_format_is_refused_by_name(copy):
    (copy / "run.json").write_text('{"format": 2}')
    with pytest.raises(gs.StudyError, match="format version 2"):
        gs.load(copy)


def test_no_run_overwrites_another(tmp_path):
    header = store.read_header(FROZEN) | {"label": "../x y"}
    folders = {store.create(tmp_path, header) for _ in range(3)}
    assert folders == set(tmp_path.iterdir()) and len(folders) == 3


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    run = saved_run(tmp_path, {1: "=HYPERLINK(1)"}, name="@SUM(1)")
    assert "'=HYPERLINK(1)" in run.csv("mine") and "'@SUM(1)" in run.csv("mine")
    assert run.cases.detail.item() == "=HYPERLINK(1)"


@given(st.lists(st.lists(st.floats(1e-9, 1e3), min_size=1, max_size=5), min_size=1, max_size=40))
def test_an_interval_holds_its_value(rounds):
    found = estimate(rounds)
    assert found.low <= found.value <= found.high


@pytest.mark.parametrize(("rounds", "least"), [(5, 0.92), (9, 0.94), (31, 0.95)])
def test_intervals_cover_the_true_median(rounds, least):
    draws = np.random.default_rng(0).lognormal(size=(2000, rounds, 1)).tolist()
    covered = np.mean([found.low <= 1 <= found.high for found in map(estimate, draws)])
    assert least <= covered < 0.99


@pytest.mark.parametrize(
    ("low", "high", "fused", "expected"),
    [
        (1.7, 2.0, 2.0, "concurrent"),
        (1.5, 2.0, 2.0, "unclear"),
        (7.9, 8.1, 128, "partial"),
        (0.9, 1.19, 128, "serial"),
        (1.1, 1.3, 128, "unclear"),
        (0.99, 1.01, 1.0, "serial"),
        (1.3, 1.4, 1.0, "unclear"),
    ],
)
def test_the_verdict_needs_the_whole_interval(low, high, fused, expected):
    assert verdict(Estimate((low + high) / 2, low, high), Estimate(fused, fused, fused)) == expected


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


def noisy(random, cases, wander, factor=lambda case: 1):
    return {
        case: (
            1e-3 * factor(case) * random.lognormal(0, wander) * random.lognormal(0, wander, 5)
        ).tolist()
        for case in range(1, cases + 1)
    }


def test_runs_that_only_drift_are_not_called_different(tmp_path):
    random = np.random.default_rng(1)
    base, new = (saved_run(tmp_path, noisy(random, 300, 0.1)) for _ in range(2))
    assert set(gs.compare(base, new).verdict) <= {"same", "unclear"}


@pytest.mark.parametrize("every", [1, 2, 50])
def test_a_real_slowdown_is_found_however_many_cases_share_it(tmp_path, every):
    random = np.random.default_rng(2)
    base = saved_run(tmp_path, noisy(random, 100, 0.003))
    new = saved_run(tmp_path, noisy(random, 100, 0.003, lambda case: 1 if case % every else 1.12))
    table = gs.compare(base, new)
    assert list(table.verdict) == ["same" if case % every else "slower" for case in table["count"]]
    assert "slower" not in set(gs.compare(base, new, "20%").verdict)
    assert "faster" in set(gs.compare(new, base).verdict)


def test_a_slowdown_that_grows_with_size_is_not_taken_for_drift(tmp_path):
    random = np.random.default_rng(4)
    base = saved_run(tmp_path, noisy(random, 9, 0.003))
    new = saved_run(tmp_path, noisy(random, 9, 0.003, lambda case: case))
    assert list(gs.compare(base, new).verdict) == ["same"] + ["slower"] * 8


def test_the_gate_does_not_pass_what_it_cannot_judge_or_what_no_longer_runs(tmp_path):
    base = saved_run(tmp_path, {1: [1e-3] * 5})
    done = cli("compare", base.path, saved_run(tmp_path, {1: [1e-2]}).path)
    assert done.returncode == 2 and "one round gives no interval" in done.stdout
    skipped = saved_run(tmp_path, {1: [1e-3]}, {"status": "skipped", "detail": "gone"})
    assert gs.compare(base, skipped).verdict.item() == "broke"


def test_compare_lists_what_broke_or_is_missing_and_gates_on_it(tmp_path):
    steady = [1e-3] * 5
    base = saved_run(tmp_path, {1: steady, 2: steady, 3: steady})
    new = saved_run(tmp_path, {1: steady, 2: "fell over", 4: steady}, driver="600.1")
    assert list(gs.compare(base, new).verdict) == ["same", "broke", "missing", "missing"]
    done = cli("compare", base.path, new.path)
    assert done.returncode == 1
    assert "600.1" in done.stdout and "fell over" in done.stdout
    assert cli("compare", base.path, base.path).returncode == 0
    assert cli("compare", base.path, FROZEN).returncode == 2


def test_calibrated_work_is_compared_per_unit(tmp_path):
    base, new = (
        saved_run(tmp_path, {1: [1e-3] * 5}, {"facts": {"work": work}}) for work in (200, 100)
    )
    assert list(gs.compare(base, new)[["ratio", "verdict"]].iloc[0]) == [2, "slower"]


def test_a_slowdown_under_other_load_is_unclear_and_the_report_says_so(tmp_path):
    base = saved_run(tmp_path, {1: [1e-3] * 5})
    new = saved_run(tmp_path, {1: [2e-3] * 5}, {"wall": 0.1, "other_load": 0.05})
    assert gs.compare(base, new).verdict.item() == "unclear"
    assert "other load in 1" in gs.findings.noise(new)


def test_drift_and_a_coarse_timer_are_noticed(tmp_path):
    assert (
        saved_run(tmp_path, {1: [1, 1, 1.2, 1.5, 1.5]}, {"ticks": 3}).cases.noise.item()
        == "drift, timer"
    )


def test_only_the_slow_node_is_named_among_like_devices(tmp_path):
    random = np.random.default_rng(3)
    runs = [
        saved_run(tmp_path, noisy(random, 20, 0.02, lambda _, f=factor: f), label=label, name=name)
        for label, factor, name in [
            *((n, 1, "A") for n in "abcd"),
            ("slow", 1.3, "A"),
            ("other", 9, "B"),
        ]
    ]
    assert list(gs.side_by_side(runs).query("outlier").label) == ["slow"]
