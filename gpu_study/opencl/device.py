"""The device that a study is given."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import numpy as np
import psutil
import pyopencl as cl
from cachetools import LRUCache
from numpy.typing import DTypeLike, NDArray
from pyopencl.array import Array

from ..discovery import DeviceInfo
from ..errors import Skip
from . import programs
from .engines import Engine, split
from .launching import Action, Launch, Shape

T = TypeVar("T")
QUEUE = cl.command_queue_properties
POISON = np.uint8(0xFF)  # as floats NaN, as integers -1
LARGEST_NVIDIA_FILL = 2**31 - 1  # beyond it, that driver's clEnqueueFillBuffer can fail or hang


class Device:
    """`context` and `queue` are pyopencl's. What a case makes here is released when it ends."""

    def __init__(self, info: DeviceInfo, *parts: cl.Device) -> None:
        self.info = info
        self.context = cl.Context(list(parts))
        self.queue = cl.CommandQueue(self.context, parts[0])
        self.queues = [self.queue]
        self.held: list[object] = []
        self.calibration: dict[str, Any] = {}
        self.trimmable: set[str] = set()  # axes that the user left to a profile in a hurry
        room = min(psutil.virtual_memory().total // 4, 8 << 30)
        self.cache: LRUCache[Hashable, Any] = LRUCache(room, getsizeof=bytes_in)
        self.staging = np.empty(0, np.uint8)
        self.others: dict[str, Device] = {}  # the same hardware in further contexts

    def new_queue(
        self, out_of_order: bool = False, profiling: bool = False, engine: Engine | None = None
    ) -> cl.CommandQueue:
        """A further queue, which the runner also waits for."""
        flags = (
            QUEUE.OUT_OF_ORDER_EXEC_MODE_ENABLE * out_of_order | QUEUE.PROFILING_ENABLE * profiling
        )
        properties: Any = flags
        if engine and engine.queue_properties:
            properties = [cl.queue_properties.PROPERTIES, flags, *engine.queue_properties]
        target = engine.device if engine else self.queue.device
        self.queues.append(cl.CommandQueue(self.context, target, properties))
        return self.queues[-1]

    def wait(self, queues: Sequence[cl.CommandQueue] | None = None) -> None:
        if queues is None:  # this context's, and those of any other that the case has used
            in_use = [other for other in self.others.values() if other.held or other.queues[1:]]
            queues = [queue for device in (self, *in_use) for queue in device.queues]
        for queue in queues[1:]:  # all must have started before the first is waited for
            queue.flush()
        for queue in queues:
            queue.finish()

    @property
    def compute_capability(self) -> int:
        """NVIDIA's major version of the hardware; 0 for any other make."""
        return self.queue.device.compute_capability_major_nv if self.info.is_nvidia else 0

    @cached_property
    def engines(self) -> list[Engine]:
        return split(self.queue.device).engines()

    @cached_property
    def in_parts(self) -> "Device":
        """This device in a context of its sub-devices, where work can be put on each engine."""
        parts = list(dict.fromkeys(engine.device for engine in self.engines))
        if len(parts) == 1:
            return self
        divided = self.others["in parts"] = Device(self.info, *parts)
        divided.engines, divided.in_parts = self.engines, divided
        return divided

    def apart(self, name: str) -> "Device":
        """This device in a context that is kept for one purpose."""
        if name not in self.others:
            self.others[name] = Device(self.info, self.queue.device)
        return self.others[name]

    def kernel(
        self, source: str | Path, name: str, /, *args: object, **defines: object
    ) -> cl.Kernel:
        """A kernel from source text or a `.cl` file, with its arguments set and macros defined."""
        kernel = cl.Kernel(programs.build(self.context, source, **defines), name)
        if args:
            if len(args) != kernel.num_args:
                raise TypeError(f"kernel {name} takes {kernel.num_args} arguments, not {len(args)}")
            kernel.set_args(*(getattr(arg, "buffer", arg) for arg in args))
            self.held += args  # OpenCL does not keep a kernel's arguments alive
        return kernel

    def launcher(
        self, kernel: cl.Kernel, global_size: Shape, local_size: Shape | None = None
    ) -> Launch:
        """A function that launches the kernel on `queue`, with no event."""
        return Launch(self.queue, kernel, global_size, local_size)

    def buffer(self, size: int) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        buffer = self.buffer(array.nbytes)
        cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(array))
        return buffer

    def poison(self, buffer: cl.Buffer) -> None:
        if self.info.is_nvidia and buffer.size > LARGEST_NVIDIA_FILL:
            Array(self.queue, buffer.size, np.uint8, data=buffer).fill(POISON)  # by a kernel
        else:
            # Some drivers fill one pattern at a time, so a wide pattern is many times faster.
            width = min(buffer.size & -buffer.size, 16)
            cl.enqueue_fill_buffer(self.queue, buffer, np.full(width, POISON), 0, buffer.size)
        self.queue.finish()

    def output(self, shape: Shape, dtype: DTypeLike) -> "Output":
        """A poisoned buffer that serves as a kernel's argument and as a Trial's `result`."""
        return Output(self, shape, dtype)

    def pinned(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """Host memory that the device can copy to and from directly."""
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
        buffer = cl.Buffer(self.context, flags, count * np.dtype(dtype).itemsize)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self.queue, buffer, access, 0, (count,), dtype)[0]

    def require(self, *buffers: int, host: int = 0) -> None:
        """Skip the case, before anything is allocated, unless buffers of these sizes fit."""
        shared = sum(buffers) if self.info.unified_memory else 0
        if host + shared > psutil.virtual_memory().available:
            self.forget()
        for what, needed, there in (
            ("in one buffer", max(buffers, default=0), self.info.max_allocation),
            ("of device memory", sum(buffers), self.info.memory),
            ("of host memory", host + shared, psutil.virtual_memory().available),
        ):
            if needed > there:
                raise Skip(f"needs {needed:,} bytes {what}, and there is room for {there:,}")

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep inputs and reference answers (arrays, or tuples of them) from round to round."""
        value = self.cache[key] if key in self.cache else make()
        if bytes_in(value) <= self.cache.maxsize:
            self.cache[key] = value
        return value

    def calibrated(self, key: str, find: Callable[[], T]) -> T:
        """A number or text that is found once, stored with the run, and used by all its rounds."""
        if key not in self.calibration:
            self.calibration[key] = find()
        return self.calibration[key]

    def seconds(self, launch: Action, repeats: int = 3, reset: Action = tuple) -> float:
        """The least time of a few launches after a first: for calibration, not for results."""
        times = []
        for _ in range(repeats + 1):
            reset()
            self.wait()
            start = time.perf_counter()
            launch()
            self.wait()
            times.append(time.perf_counter() - start)
        return min(times[1:])

    def fastest(
        self, key: str, ways: Mapping[str, Action], repeats: int = 3, reset: Action = tuple
    ) -> str:
        """The name of the quickest of several ways to launch the same work."""
        if len(ways) == 1:
            return next(iter(ways))
        return self.calibrated(
            key, lambda: min(ways, key=lambda way: self.seconds(ways[way], repeats, reset))
        )

    def timestamps(self, launch: Launch, repeats: int = 3) -> float:
        """A launch's seconds by the device's own clock."""
        queue = cl.CommandQueue(self.context, self.queue.device, QUEUE.PROFILING_ENABLE)
        events = [launch.on(queue).with_event() for _ in range(repeats)]
        queue.finish()
        return median(event.profile.end - event.profile.start for event in events) * 1e-9

    def end_case(self) -> None:
        for device in (self, *self.others.values()):
            device.wait()
            device.queues[1:], device.held = [], []

    def forget(self) -> None:
        for device in (self, *self.others.values()):
            device.cache.clear()
            device.staging = np.empty(0, np.uint8)


class Output:
    def __init__(self, device: Device, shape: Shape, dtype: DTypeLike) -> None:
        self.device, self.shape, self.dtype = device, shape, np.dtype(dtype)
        self.buffer = device.buffer(int(np.prod(shape)) * self.dtype.itemsize)
        self.poison()

    def poison(self) -> None:
        self.device.poison(self.buffer)

    def __call__(self) -> NDArray[Any]:
        """The buffer's contents, as an array of your own."""
        return self.peek().copy()

    def peek(self) -> NDArray[Any]:
        """The contents in reused pinned memory: quick, but valid only until the next peek."""
        device, size = self.device, self.buffer.size
        if device.staging.size < size:
            device.staging = device.pinned(size, np.uint8)
        cl.enqueue_copy(device.queue, device.staging[:size], self.buffer)
        return device.staging[:size].view(self.dtype).reshape(self.shape)


def bytes_in(value: object) -> int:
    return sum(map(bytes_in, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 1)
