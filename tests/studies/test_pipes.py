from dataclasses import replace

import pytest
from helpers import assert_wrong, edit, measure

import gpu_study as gs
from gpu_study.measure.planning import list_cases
from gpu_study.studies import BUILT_IN
from gpu_study.studies.pipes import MODES
from gpu_study.studies.pipes import trial as pipes
from gpu_study.studies.shared.copy import plain_copy


@pytest.mark.parametrize("platform", gs.devices().query("native_pipes").platform)
def test_an_empty_kernel_on_native_pipes_is_never_ok(run, platform):
    @gs.study()
    def empty(device):
        from gpu_study.studies.pipes import trial as pipes

        real = pipes.PASS_KERNEL
        pipes.PASS_KERNEL = (
            "kernel void pass(read_only pipe T a, write_only pipe T b, uint n, global uint *f) {}"
        )
        try:
            return pipes.pipes(device, "native", "item", "int4", 4096)
        finally:
            pipes.PASS_KERNEL = real

    assert run(empty, device=platform).cases.status.item() in ("wrong", "crashed")


@pytest.mark.parametrize("transport", ["native", "portable"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("dtype", "size"), [("int", 4), ("int", 100_004), ("int16", 200_000)])
def test_every_packet_arrives_at_odd_sizes(device, transport, mode, dtype, size):
    facts = measure(device, pipes.pipes, transport, mode, dtype, size)["facts"]
    assert facts["passes"] % 2 == 1
    assert facts["capacity"] * pipes.PACKET_BYTES[dtype] >= size


@pytest.mark.parametrize("dtype", pipes.PACKET_BYTES)
@pytest.mark.parametrize("mode", ["item", "work_group", "bulk"])
def test_the_shapes_meant_for_a_gpu_are_right_too(device, monkeypatch, mode, dtype):
    monkeypatch.setattr(device, "info", replace(device.info, type="gpu"))
    assert measure(device, pipes.through_pipes, False, mode, dtype, 200_000 + 64, 5, 1)["samples"]
    if mode == "bulk":
        assert measure(device, plain_copy, 200_004, 3, 2)["samples"]


MOVE = r"pipe_write_at\(to, target, i, &packet\)"

BROKEN_PASSES = {
    "is empty": ("int failed = 0;", "int failed = 0; return;"),
    "only moves the cursors": (r" EACH_OWN\(i, n\)\n", " EACH_OWN(i, 0)\n"),
    "drops a packet": (MOVE, r"(first + i == 5 ? 0 : \g<0>)"),
    "doubles a packet": (
        r"pipe_read_at\(from, source, i,",
        "pipe_read_at(from, source, i == 5 ? 4 : i,",
    ),
    "swaps two lanes": (MOVE, r"(packet = packet.xywz, \g<0>)"),
    "sees an operation fail": ("int failed = 0;", "int failed = get_global_id(0) == 9;"),
}


@pytest.mark.parametrize("fault", BROKEN_PASSES)
@pytest.mark.parametrize("transport", ["native", "portable"])
def test_a_broken_pass_is_reported_wrong(device, monkeypatch, transport, fault):
    if (transport, fault) == ("native", "is empty"):
        pytest.skip("tested in a worker: the ring may then wrap, which corrupts Intel's heap")
    case = (pipes.pipes, transport, "work_group", "int4", 4096)
    measure(device, *case)  # leaves the right packets in memory that may be handed out again
    device.end_case()
    edit(monkeypatch, "pipe_pass.cl", *BROKEN_PASSES[fault])
    assert_wrong(device, *case)


@pytest.mark.parametrize("laps", [1, 3])
def test_a_copy_that_skips_its_tail_is_reported_wrong(device, monkeypatch, laps):
    device.calibration[f"copy 100004 5 {laps}"] = "copy kernel"
    measure(device, plain_copy, 100_004, 5, laps)
    edit(monkeypatch, "copy.cl", "words - first", "words - first - 1")
    assert_wrong(device, plain_copy, 100_004, 5, laps)


def test_the_default_profile_holds_the_72_reference_cells_for_both_transports(device):
    sizes = [size << 10 for size in (4, 8, 64, 256, 1024, 4096)]
    cases = list_cases(BUILT_IN["pipes"], {}, "default", device.info)
    for transport in ("native", "portable"):
        cells = [
            c
            for c in cases
            if c["transport"] == transport and c["mode"] != "bulk" and c["size"] in sizes
        ]
        assert len(cells) == 72
