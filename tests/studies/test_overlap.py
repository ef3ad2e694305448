import pytest
from helpers import assert_wrong, measure

from gpu_study.opencl.transfer import Transfer
from gpu_study.studies.overlap import COMMANDS
from gpu_study.studies.overlap import trial as overlap


@pytest.mark.parametrize("commands", COMMANDS)
def test_overlap_times_each_part_and_checks_each_copy(device, monkeypatch, commands):
    case = (overlap.overlap, commands, 100_004, "default")
    assert measure(device, *case)["samples"].keys() == {"case", "sequence", *commands.split("+")}
    monkeypatch.setattr(Transfer, "__call__", lambda self: None)
    assert_wrong(device, *case)
