"""The host side of the portable pipe in kernels/pipe.h."""

from operator import index
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from . import programs

MAX_CAPACITY = 2**30
# Word offsets in pipe.h's control block, and its length.
STALLED, WRITTEN, READ, CONTROL_WORDS = 7, 256, 512, 1024
# Patience (about a second) and back-off. A poll costs a CPU a cycle, and a GPU a trip to its L2.
CPU_POLLS, GPU_POLLS = (2**31, 2**13), (2**22, 0)
# Larger blocks leave gaps between their turn words: a GPU's polls queue up on adjacent ones.
PACKETS_PER_TURN_WORD = 256


class PipeState(NamedTuple):
    packets: int
    written: int
    read: int
    stalled: bool


class Pipe:
    """A pipe for any OpenCL device. Pass `pipe.buffer` to kernels that include `pipe.h`.

    Args:
        queue: An in-order queue, on which the pipe is reset and inspected.
        dtype: The packet's type, as large as in OpenCL C: `(np.int32, 4)` for `int4`.
        capacity: The most packets that it holds.
        streaming: Whether a reader and a writer may run at the same time.
        block: In a streaming pipe, every reservation is a multiple of this many packets.

    Example:
        pipe = gs.Pipe(queue, np.float32, capacity=1000)
        program = pipe.build('#include "pipe.h"\\n' + kernels)
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: DTypeLike,
        capacity: int,
        streaming: bool = False,
        block: int = 1,
    ) -> None:
        self.queue, self.dtype, self.streaming = queue, np.dtype(dtype), bool(streaming)
        self.context = queue.context  # on Intel's runtime a queue does not keep its context alive
        self.capacity, self.block = index(capacity), index(block)
        if not 1 <= capacity <= MAX_CAPACITY:
            raise ValueError(f"capacity must be from 1 to {MAX_CAPACITY:,} packets, not {capacity}")
        if not self.dtype.itemsize or self.dtype.hasobject:
            raise ValueError(f"{self.dtype} is not a packet type of a fixed size")
        self.slots = ring_slots(self.capacity)
        if streaming and (self.slots != capacity or block < 1 or capacity % block):
            raise ValueError("a streaming pipe needs a capacity and a block that are powers of two")
        if block != 1 and not streaming:
            raise ValueError("only a streaming pipe has blocks")
        self.turns_at = 4 * (CONTROL_WORDS + -(-self.slots * self.dtype.itemsize // 4))
        self.turn_step = min(self.block, PACKETS_PER_TURN_WORD)
        size = self.turns_at + 4 * self.streaming * self.slots // self.turn_step
        if size > (most := queue.device.max_mem_alloc_size):
            raise ValueError(f"this pipe needs {size:,} bytes, and the device allows {most:,}")
        self.buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)
        self.reset()

    def build(self, source: str | Path, /, **defines: object) -> cl.Program:
        """Build source text or a `.cl` file that includes `pipe.h`, for pipes of this kind."""
        return programs.build(self.context, source, PIPE_STREAMING=self.streaming, **defines)

    def reset(self, position: int = 0) -> None:
        """Empty the pipe and set both cursors. No kernel may be using it."""
        if position % self.block:
            raise ValueError(f"position must be a multiple of the block, {self.block}")
        control = np.zeros(CONTROL_WORDS, np.uint32)
        control[:STALLED] = (
            2 * self.dtype.itemsize + self.streaming,
            self.capacity,
            self.slots - 1,
            self.block.bit_length() - 1,
            self.turn_step.bit_length() - 1,
            *(CPU_POLLS if self.queue.device.type & cl.device_type.CPU else GPU_POLLS),
        )
        control[[WRITTEN, READ]] = position
        cl.enqueue_copy(self.queue, self.buffer, control)
        if self.streaming:
            awaited = position + np.arange(0, self.slots, self.turn_step)
            first = position % self.slots // self.turn_step
            turns = np.roll((2 * awaited).astype(np.uint32), first)
            cl.enqueue_copy(self.queue, self.buffer, turns, dst_offset=self.turns_at)
        self.queue.finish()  # a blocking write may still be on its way to the device

    def state(self) -> PipeState:
        """The packets held, both cursors, and whether a streaming wait gave up."""
        control = np.empty(CONTROL_WORDS, np.uint32)
        cl.enqueue_copy(self.queue, control, self.buffer)
        written, read = int(control[WRITTEN]), int(control[READ])
        ahead = (written - read + 2**31) % 2**32 - 2**31
        return PipeState(min(max(ahead, 0), self.capacity), written, read, bool(control[STALLED]))

    def peek(self) -> NDArray[Any]:
        """The packets in the pipe, oldest first. They stay in it."""
        state = self.state()
        if state.stalled:
            raise RuntimeError("the pipe has stalled, so its cursors are ahead of its packets")
        packets = np.empty(state.packets, self.dtype)
        first = state.read % self.slots
        before_end = self.slots - first
        for part, slot in ((packets[:before_end], first), (packets[before_end:], 0)):
            if len(part):
                offset = 4 * CONTROL_WORDS + slot * self.dtype.itemsize
                cl.enqueue_copy(self.queue, part, self.buffer, src_offset=offset)
        return packets


def ring_slots(capacity: int) -> int:
    return 1 << (capacity - 1).bit_length()
