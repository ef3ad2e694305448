import pytest
from helpers import assert_wrong, measure
from stored import stored

import gpu_study as gs
from gpu_study.opencl.transfer import Transfer
from gpu_study.studies.overlap import COMMANDS
from gpu_study.studies.overlap import trial as overlap


@pytest.mark.parametrize("commands", COMMANDS)
def test_overlap_times_each_part_and_checks_each_copy(device, monkeypatch, commands):
    case = (overlap.overlap, commands, 100_004, "default")
    assert measure(device, *case)["samples"].keys() == {"case", "sequence", *commands.split("+")}
    monkeypatch.setattr(Transfer, "__call__", lambda self: None)
    assert_wrong(device, *case)


def together(commands, speedup):
    parts = dict.fromkeys(commands.split("+"), 0.01)
    samples = {"case": 0.02 / speedup, "sequence": 0.02, **parts}
    return {"commands": commands, "size": 2**24, "engine": "default"}, samples, {}


@pytest.mark.parametrize(("speedup", "said"), [(1.25, "1.25×"), (0.8, "0.80× (a loss)")])
def test_the_finding_tells_the_worst_pair_and_calls_a_loss_a_loss(tmp_path, speedup, said):
    cases = [together("kernel+upload", 1.9), together("upload+download", speedup)]
    run = stored(tmp_path, "overlap", cases)
    text = gs.findings.overlap(run)
    assert "kernel and upload together rather than in sequence gives 1.90× of a possible 2" in text
    assert f"the worst is upload and download, at {said} of a possible 2.00×" in text
    possible, measured = gs.plot.overlap(run).axes[0].containers
    assert [bar.get_width() for bar in (*possible, *measured)] == pytest.approx(
        [2, 2, 1.9, speedup]
    )
