"""Each study runs, and each of its checks fails on a broken kernel."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import edit
from hypothesis import given
from hypothesis import strategies as st

import gpu_study as gs
from gpu_study.opencl import pipe
from gpu_study.opencl.checking import Wrong
from gpu_study.opencl.device import Device
from gpu_study.opencl.timing import time_round
from gpu_study.opencl.transfer import Transfer
from gpu_study.planning import list_cases
from gpu_study.studies import (
    busy,
    latency,
    overlap,
    peak,
    pipes,
    streaming,
    submission,
    vadd,
    words,
)


def measure(device, build, *case):
    try:
        return time_round(device, build(device, *case))
    except gs.Skip as skip:
        pytest.skip(str(skip))


def assert_wrong(device, build, *case, cause=None):
    with pytest.raises(Wrong, match=cause):
        measure(device, build, *case)


@given(st.integers(0, 2**32 - 1), st.integers(0, 300))
def test_the_closed_form_matches_the_chain(start, steps):
    x = start
    for _ in range(steps):
        x = (x * busy.FACTOR + busy.INCREMENT) % 2**32
    assert busy.chain(np.array([start], np.uint32), steps)[0] == x


@pytest.mark.parametrize("pattern", submission.PATTERNS)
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


@pytest.mark.parametrize("pattern", latency.PATTERNS)
@pytest.mark.parametrize("events", latency.EVENTS)
def test_every_tiny_launch_is_checked(device, monkeypatch, pattern, events):
    assert measure(device, latency.latency, pattern, 5, events)["samples"]["case"]
    edit(monkeypatch, "busy.cl", r"results\[get_global_id", r"if (get_global_id(0) != 3) \g<0>")
    assert_wrong(device, latency.latency, pattern, 5, events)


@pytest.mark.parametrize("commands", overlap.COMMANDS)
def test_overlap_times_each_part_and_checks_each_copy(device, monkeypatch, commands):
    case = (overlap.overlap, commands, 100_004, "default")
    assert measure(device, *case)["samples"].keys() == {"case", "sequence", *commands.split("+")}
    monkeypatch.setattr(Transfer, "__call__", lambda self: None)
    assert_wrong(device, *case)


@pytest.mark.parametrize("transport", ["native", "portable"])
@pytest.mark.parametrize("mode", pipes.MODES)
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
        assert measure(device, words.plain_copy, 200_004, 3, 2)["samples"]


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
    measure(device, words.plain_copy, 100_004, 5, laps)
    edit(monkeypatch, "copy.cl", "words - first", "words - first - 1")
    assert_wrong(device, words.plain_copy, 100_004, 5, laps)


def test_the_default_profile_holds_the_72_reference_cells_for_both_transports(device):
    sizes = [size << 10 for size in (4, 8, 64, 256, 1024, 4096)]
    cases = list_cases(pipes.STUDY, {}, "default", device.info)
    for transport in ("native", "portable"):
        cells = [
            c
            for c in cases
            if c["transport"] == transport and c["mode"] != "bulk" and c["size"] in sizes
        ]
        assert len(cells) == 72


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


@pytest.mark.parametrize("method", vadd.METHODS)
@pytest.mark.parametrize("count", [1, 17, 100_003])
def test_vadd_is_right_at_odd_lengths(device, method, count):
    assert measure(device, vadd.vadd, method, 4 * count)["facts"]["bytes_moved"] == 12 * count


@pytest.mark.parametrize("method", [name for name in vadd.METHODS if name != "numpy"])
def test_a_vadd_that_misses_its_last_element_is_reported_wrong(device, monkeypatch, method):
    edit(monkeypatch, "vadd.cl", "i < end", "i + 1 < end")
    assert_wrong(device, vadd.vadd, method, 4 * 10_003)


def test_vadd_indexes_past_32_bits(device, monkeypatch):
    # The pointers are moved back by 2^32 elements, so that small buffers can stand for huge ones.
    far, x = 2**32 + 8, np.arange(1001, dtype=np.float32)
    edit(monkeypatch, "vadd.cl", "ulong i =", f"a -= {far}L; b -= {far}L; c -= {far}L; ulong i =")
    c = device.output(len(x), np.float32)
    vadd.adding(device, [device.upload(x), device.upload(x), c], slice(far, far + len(x)))()
    assert np.array_equal(c(), 2 * x)


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_a_buffer_too_large_for_nvidias_fill_is_poisoned_to_its_last_byte(device, monkeypatch):
    monkeypatch.setattr(device, "info", replace(device.info, platform="NVIDIA CUDA"))
    monkeypatch.setattr("gpu_study.opencl.device.LARGEST_NVIDIA_FILL", 1000)
    monkeypatch.delattr("pyopencl.enqueue_fill_buffer")
    output = device.output(100_003, np.uint8)
    output.buffer = device.upload(np.zeros(100_003, np.uint8))
    output.poison()
    assert (output() == 0xFF).all()


def test_a_size_that_does_not_fit_is_skipped_with_both_numbers(device):
    for method in ("numpy", "pinned"):
        with pytest.raises(gs.Skip, match=r"needs [\d,]+ bytes .* room for [\d,]+"):
            vadd.vadd(device, method, 2**40)


def test_the_memory_ceiling_is_a_checked_copy(device):
    assert measure(device, peak.peak, "memory")["facts"]["bytes_moved"] >= 2**27
