import numpy as np
import pytest
from helpers import FROZEN, cli, saved_run

import gpu_study as gs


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
