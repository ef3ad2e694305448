import shutil
import subprocess
import sys
from collections import deque
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_study as gs
from gpu_study.opencl import pipe as pipe_module

PROBES = Path(__file__).with_name("pipe_probes.cl")

TYPES = {"uchar": 1, "uint": 4, "triple": 6, "uint16": 64}

NEAR_WRAP = 2**32 - 5


class Ends:
    """The probe kernels on one pipe. Packets are rows of bytes."""

    def __init__(
        self, device, buffer, packet="uint", native=False, streaming=False, sub_groups=False
    ):
        self.device, self.buffer, self.size = device, buffer, TYPES[packet]
        self.defines = {
            "T": packet,
            "NATIVE": native,
            "PIPE_STREAMING": streaming,
            "SUB_GROUPS": sub_groups,
        }

    def launch(self, name, items, group, *args, queue=None):
        kernel = self.device.kernel(PROBES, name, self.buffer, *args, **self.defines)
        gs.launch(queue or self.device.queue, kernel, items, group)

    def start(self, name, packets, queue=None):
        data, done = (
            self.device.output(packets.shape, packets.dtype),
            self.device.output(1, np.int32),
        )
        cl.enqueue_copy(self.device.queue, data.buffer, packets)
        self.device.queue.finish()
        lanes = self.lanes(name)
        self.launch(name, lanes, lanes, data, np.uint32(len(packets)), done, queue=queue)
        return lambda: data()[: done()[0]]

    def lanes(self, name):
        if "sub_group" in name:  # one sub-group alone
            return 4 if self.device.info.is_cpu else 24
        return 40 if "group" in name else 1

    def move(self, name, packets):
        return self.start(name, packets)()

    def counts(self):
        counts = self.device.output(2, np.int32)
        self.launch("count", 1, 1, counts)
        return list(counts())

    def crowd(self, name, data, sizes):
        """Each work-item's block, or None where its reservation failed."""
        starts = (sizes.cumsum() - sizes).astype(np.uint32)
        moved, done = (
            self.device.output(len(data), np.uint32),
            self.device.output(len(sizes), np.int32),
        )
        cl.enqueue_copy(self.device.queue, moved.buffer, data)
        self.launch(name, len(sizes), 64, moved, *map(self.device.upload, (starts, sizes)), done)
        blocks = np.split(moved(), starts[1:])
        return [block if ok else None for block, ok in zip(blocks, done(), strict=True)]


def operations(teams):
    return st.lists(
        st.tuples(st.sampled_from(["put", "get"]), st.sampled_from(teams), st.integers(1, 14)),
        min_size=8,
        max_size=30,
    )


def follow_model(ends, capacity, steps, spare_intel=False):
    model, random, written = deque(), np.random.default_rng(0), 0
    for side, team, n in steps:
        room = capacity - len(model) if side == "put" else len(model)
        wraps = side == "put" and n <= room and written + n > capacity
        if spare_intel and (wraps or (team == "plain" and n > room)):
            continue
        packets = random.integers(0, 256, (n, ends.size), np.uint8)
        moved = [bytes(row) for row in ends.move(f"{side}_{team}", packets)]
        assert len(moved) == (min(n, room) if team == "plain" else n if n <= room else 0)
        if side == "put":
            model += moved
            written += len(moved)
        else:
            assert moved == [model.popleft() for _ in moved]
        assert ends.counts() == [len(model), capacity]
    return list(model)


@pytest.mark.parametrize("packet", TYPES)
def test_the_pipe_behaves_as_a_plain_queue(opened, packet):
    sub_groups = opened.info.sub_groups

    @given(
        st.integers(1, 23),
        st.sampled_from([0, NEAR_WRAP, 2**31 - 5]),
        operations(["plain", "item", "group"] + ["sub_group"] * sub_groups),
    )
    def holds(capacity, position, steps):
        pipe = gs.Pipe(opened.queue, (np.uint8, (TYPES[packet],)), capacity)
        pipe.reset(position)
        left = follow_model(
            Ends(opened, pipe.buffer, packet, sub_groups=sub_groups), capacity, steps
        )
        assert [bytes(row) for row in pipe.peek()] == left
        opened.end_case()

    holds()


def test_the_native_pipe_follows_the_same_model(opened):
    if not opened.info.native_pipes:
        pytest.skip("no native pipes")

    # Intel's runtime stays locked after a plain operation fails, and corrupts its heap on a wrap.
    @given(st.integers(1, 60), operations(["plain", "item"]))
    def holds(capacity, steps):
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.HOST_NO_ACCESS
        native = cl.Pipe(opened.context, flags, 4, capacity, ())
        follow_model(Ends(opened, native, native=True), capacity, steps, spare_intel=True)
        opened.end_case()

    holds()


@pytest.mark.parametrize("seed", range(12))
def test_mixed_reservations_racing_for_the_last_room_lose_nothing(device, seed):
    random = np.random.default_rng(seed)
    items = 4096 if device.info.is_cpu else 2**17
    sizes = random.choice(
        [1, 2, 3, 7, 40, 1500], items, p=[0.3, 0.3, 0.2, 0.15, 0.048, 0.002]
    ).astype(np.uint32)
    capacity = int(sizes.sum() * random.uniform(0.02, 0.9))
    pipe = gs.Pipe(device.queue, np.uint32, capacity)
    pipe.reset(2**32 - capacity // 2)
    ends, data = Ends(device, pipe.buffer), np.arange(sizes.sum(), dtype=np.uint32)

    written = ends.crowd("put_crowd", data, sizes)
    held = pipe.peek()
    assert_whole_blocks(written, held)
    assert smallest_refused(written, sizes) > capacity - len(held) >= 0

    sizes = random.permutation(sizes)
    read = ends.crowd("get_crowd", data, sizes)
    left = pipe.peek()
    assert_whole_blocks(read, held[: len(held) - len(left)])
    assert np.array_equal(left, held[len(held) - len(left) :])
    assert smallest_refused(read, sizes) > len(left)


def assert_whole_blocks(blocks, packets):
    """The packets are exactly these blocks, each in one piece and in order."""
    place = {packet: index for index, packet in enumerate(packets.tolist())}
    in_order = sorted(
        (block for block in blocks if block is not None), key=lambda block: place[block[0]]
    )
    assert np.array_equal(np.concatenate(in_order), packets)


def smallest_refused(blocks, sizes):
    return min(size for block, size in zip(blocks, sizes, strict=True) if block is None)


@pytest.mark.parametrize(("packet", "streaming"), [("uint16", False), ("uint", True)])
def test_a_kernel_built_for_another_kind_of_pipe_moves_nothing(device, packet, streaming):
    pipe = gs.Pipe(device.queue, np.uint32, 16)
    ends = Ends(device, pipe.buffer, packet, streaming=streaming)
    assert len(ends.move("put_plain", np.ones((4, ends.size), np.uint8))) == 0
    assert pipe.state().written == 0


def test_an_index_outside_the_reservation_and_a_reservation_of_nothing_fail(device):
    pipe, status = gs.Pipe(device.queue, np.int32, 8), device.output(3, np.int32)
    source = """#include "pipe.h"
    kernel void probe(PIPE_WRITER(int) p, global int *status) {
        int x = 7;
        pipe_reservation_t r = pipe_reserve_write(p, 2);
        status[0] = pipe_write_at(p, r, 1, &x);
        status[1] = pipe_write_at(p, r, 2, &x);
        status[2] = pipe_is_valid(pipe_reserve_write(p, 0));
    }"""
    gs.launch(device.queue, device.kernel(source, "probe", pipe, status), 1)
    assert list(status()) == [0, -1, 0]


def test_the_count_of_a_group_reservation_may_be_a_collective(device):
    pipe = gs.Pipe(device.queue, np.int32, 500)
    source = """#include "pipe.h"
    uint vote(volatile local uint *votes) {
        atomic_inc(votes);
        barrier(CLK_LOCAL_MEM_FENCE);
        return *votes;
    }
    kernel void probe(PIPE_WRITER(int) p) {
        PIPE_GROUP_SCRATCH;
        local uint votes;
        int x = get_global_id(0);
        votes = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        pipe_reservation_t r = pipe_group_reserve_write(p, vote(&votes));
        pipe_write_at(p, r, get_local_id(0), &x);
        pipe_group_commit_write(p, r);
    }"""
    gs.launch(device.queue, device.kernel(source, "probe", pipe), 128, 32)
    assert sorted(pipe.peek()) == list(range(128))


@pytest.mark.parametrize("position", [0, 2**32 - 64])
def test_a_stream_passes_through_a_much_smaller_pipe_in_order(device, position):
    if device.info.compute_units < 2:
        pytest.skip("one compute unit")
    pipe = gs.Pipe(device.queue, np.uint32, 256, streaming=True)
    ends, sent = Ends(device, pipe.buffer, streaming=True), np.arange(20_000, dtype=np.uint32)
    for name in ("put_plain", "get_plain"):  # compiles, and shows that neither waits needlessly
        assert len(ends.move(name, sent[:3].copy())) == 3
    pipe.reset(position)
    there, back, done = (
        device.upload(sent),
        device.output(len(sent), np.uint32),
        device.output(2, np.int32),
    )
    for name, data, count in (
        ("put_plain", there, done),
        ("get_plain", back, device.output(1, np.int32)),
    ):
        ends.launch(name, 1, 1, data, np.uint32(len(sent)), count, queue=device.new_queue())
    device.wait()
    assert np.array_equal(back(), sent)
    assert pipe.state() == (0, *[(position + len(sent)) % 2**32] * 2, False)


@pytest.mark.parametrize("position", [0, 2**32 - 512])
def test_large_streaming_blocks_lap_the_ring_from_any_position(device, position):
    pipe = gs.Pipe(device.queue, np.uint32, 2048, streaming=True, block=512)
    pipe.reset(position)
    ends = Ends(device, pipe.buffer, streaming=True)
    for lap in range(5):
        sent = np.arange(1536, dtype=np.uint32) + lap
        ends.move("put_item", sent)
        assert np.array_equal(ends.move("get_item", np.zeros(1536, np.uint32)), sent)


@pytest.mark.parametrize("team", ["item", "group", "sub_group"])
def test_a_streaming_pipe_hands_over_whole_blocks(device, team):
    if team == "sub_group" and not device.info.sub_groups:
        pytest.skip("no sub-groups")
    pipe = gs.Pipe(device.queue, np.uint32, 16, streaming=True, block=4)
    ends = Ends(device, pipe.buffer, streaming=True, sub_groups=team == "sub_group")
    assert len(ends.move(f"put_{team}", np.zeros(3, np.uint32))) == 0
    for lap in range(5):
        sent = np.arange(12, dtype=np.uint32) + lap
        ends.move(f"put_{team}", sent)
        assert np.array_equal(ends.move(f"get_{team}", np.zeros(12, np.uint32)), sent)


def test_a_producer_with_no_consumer_gives_up(device, monkeypatch):
    for name in ("CPU_POLLS", "GPU_POLLS"):
        monkeypatch.setattr(pipe_module, name, (10_000, 0))
    pipe = gs.Pipe(device.queue, np.uint32, 8, streaming=True)
    assert (
        len(Ends(device, pipe.buffer, streaming=True).move("put_plain", np.ones(99, np.uint32)))
        == 8
    )
    assert pipe.state().stalled
    pipe.reset()
    assert pipe.state() == (0, 0, 0, False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"capacity": 0}, "capacity must be"),
        ({"capacity": 2**31}, "capacity must be"),
        ({"capacity": 12, "streaming": True}, "powers of two"),
        ({"capacity": 16, "streaming": True, "block": 3}, "powers of two"),
        ({"capacity": 16, "block": 4}, "only a streaming"),
    ],
)
def test_a_pipe_that_cannot_be_is_refused(device, options, cause):
    with pytest.raises(ValueError, match=cause):
        gs.Pipe(device.queue, np.int32, **options)


UNDER_OCLGRIND = """
import sys
from gpu_study.opencl import pipe
from gpu_study.measure.checking import verify
from gpu_study.opencl.device import Device
from gpu_study.opencl.probe import all_devices
from gpu_study.studies.pipes import trial as pipes

if sys.argv[1] == "short":
    pipe.CONTROL_WORDS = 900  # the buffer is then too small for its ring
device = Device(*all_devices()[0])
assert device.info.platform == "Oclgrind"
for mode in ["item", "reserve", "work_group", "bulk"]:
    trial = pipes.through_pipes(device, False, mode, "int4", 16 * 100, 5, 1)
    trial.reset(), trial.launch(), device.wait()
    verify(trial)
"""


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")
@pytest.mark.parametrize("ring", ["whole", "short"])
def test_oclgrind_sees_no_access_outside_the_ring_unless_it_is_cut_short(tmp_path, ring):
    log = tmp_path / "log"
    command = ["oclgrind", "--log", log, sys.executable, "-c", UNDER_OCLGRIND, ring]
    done = subprocess.run(command, capture_output=True, text=True)
    if ring == "whole":
        assert (done.returncode, log.read_text()) == (0, ""), done.stderr
    else:
        assert "Invalid write" in log.read_text()
