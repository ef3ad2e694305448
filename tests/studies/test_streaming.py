import pytest
from helpers import assert_wrong, edit, measure

import gpu_study as gs
from gpu_study.measure.timing import time_round
from gpu_study.opencl import pipe
from gpu_study.studies.streaming import trial as streaming


@pytest.mark.parametrize(("capacity", "size"), [(2**20, 5_000_016), (2**23, 20_000_016)])
def test_streaming_delivers_an_odd_size_and_notices_a_lost_packet(
    device, monkeypatch, capacity, size
):
    case = (streaming.streaming, capacity, size)
    assert measure(device, *case)["samples"].keys() == {"case", "sequence", "copy"}
    edit(monkeypatch, "stream.cl", "packets - r.position", "packets - r.position - PIPE_STREAMING")
    assert_wrong(device, *case)


def test_streaming_is_skipped_where_the_kernels_do_not_run_together(device, monkeypatch):
    monkeypatch.setattr(device, "new_queue", lambda: device.queue)
    for name in ("CPU_POLLS", "GPU_POLLS"):
        monkeypatch.setattr(pipe, name, (10_000, 0))
    with pytest.raises(gs.Skip, match=r"at the same time|at once"):
        time_round(device, streaming.streaming(device, 2**17, 2**22))
