"""`cl_khr_command_buffer`, which pyopencl does not wrap."""

import weakref
from ctypes import CFUNCTYPE, POINTER, byref, c_int, c_uint, c_void_p
from functools import cache
from typing import Any

import pyopencl as cl

from .launching import Launch
from .loader import check, device_query, extension_function, handle

SUPPORTED_QUEUE_PROPERTIES = 0x129A
CAPABILITIES = 0x12A9
OLD_OUT_OF_ORDER = 1 << 3  # how versions before 0.9.6 said it

P = c_void_p
SIGNATURES = {
    "clCreateCommandBufferKHR": CFUNCTYPE(P, c_uint, P, P, POINTER(c_int)),
    "clCommandNDRangeKernelKHR": CFUNCTYPE(c_int, P, P, P, P, c_uint, P, P, P, c_uint, P, P, P),
    "clFinalizeCommandBufferKHR": CFUNCTYPE(c_int, P),
    "clEnqueueCommandBufferKHR": CFUNCTYPE(c_int, c_uint, P, P, c_uint, P, P),
    "clReleaseCommandBufferKHR": CFUNCTYPE(c_int, P),
}


def has_command_buffers(device: cl.Device) -> bool:
    """Whether the device records command buffers for out-of-order queues."""
    if "cl_khr_command_buffer" not in device.extensions.split():
        return False
    if supported := device_query(device, SUPPORTED_QUEUE_PROPERTIES):
        return bool(supported[0] & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    capabilities = int.from_bytes(device_query(device, CAPABILITIES), "little")
    return bool(capabilities & OLD_OUT_OF_ORDER)


@cache
def functions(platform: cl.Platform) -> dict[str, Any]:
    return {name: kind(extension_function(platform, name)) for name, kind in SIGNATURES.items()}


class CommandBuffer:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.functions = functions(queue.device.platform)
        self.queue = queue
        status = c_int()
        create = self.functions["clCreateCommandBufferKHR"]
        self.handle = create(1, byref(handle(queue)), None, byref(status))
        check(status.value, "clCreateCommandBufferKHR")
        weakref.finalize(self, self.functions["clReleaseCommandBufferKHR"], self.handle)

    def call(self, name: str, *arguments: object) -> None:
        check(self.functions[name](*arguments), name)

    def record(self, launches: list[Launch]) -> None:
        """Record launches that do not wait for each other, and close the buffer."""
        where = (self.handle, None, None)  # on the buffer's own queue, with no properties
        unordered = (0, None, None, None)  # waits for no sync point, makes none, and is not mutable
        for launch in launches:
            self.call("clCommandNDRangeKernelKHR", *where, *launch.work, *unordered)
        self.call("clFinalizeCommandBufferKHR", self.handle)

    def enqueue(self, with_event: bool) -> cl.Event | None:
        event = P()
        wanted = byref(event) if with_event else None
        self.call("clEnqueueCommandBufferKHR", 0, None, self.handle, 0, None, wanted)
        return cl.Event.from_int_ptr(event.value, retain=False) if event.value else None
