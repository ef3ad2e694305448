import pytest
from helpers import assert_wrong, edit, measure

from gpu_study.studies.latency import EVENTS
from gpu_study.studies.latency import trial as latency
from gpu_study.studies.submission import ALL_PATTERNS


@pytest.mark.parametrize("pattern", ALL_PATTERNS)
@pytest.mark.parametrize("events", EVENTS)
def test_every_tiny_launch_is_checked(device, monkeypatch, pattern, events):
    assert measure(device, latency.latency, pattern, 5, events)["samples"]["case"]
    edit(monkeypatch, "busy.cl", r"results\[get_global_id", r"if (get_global_id(0) != 3) \g<0>")
    assert_wrong(device, latency.latency, pattern, 5, events)
