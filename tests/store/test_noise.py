from helpers import saved_run


def test_drift_and_a_coarse_timer_are_noticed(tmp_path):
    assert (
        saved_run(tmp_path, {1: [1, 1, 1.2, 1.5, 1.5]}, {"ticks": 3}).cases.noise.item()
        == "drift, timer"
    )
