"""Buffers that lie in the host's memory, where a kernel reads and writes them with no copy."""

from ctypes import CFUNCTYPE, POINTER, byref, c_int, c_size_t, c_uint64, c_void_p

import pyopencl as cl

from ..errors import Skip
from .device import Device
from .loader import check, extension_function, handle

# From cl_nv_create_buffer. With ALLOC_HOST_PTR alone, NVIDIA's driver keeps a copy on the card.
CREATE_BUFFER_NV = CFUNCTYPE(
    c_void_p, c_void_p, c_uint64, c_uint64, c_size_t, c_void_p, POINTER(c_int)
)
LOCATION_HOST_NV = 1


def shared_buffer(device: Device, size: int) -> cl.Buffer:
    flags, hardware = cl.mem_flags, device.queue.device
    if device.info.ways.maps_host_memory:
        return cl.Buffer(device.context, flags.READ_WRITE | flags.ALLOC_HOST_PTR, size)
    if "cl_nv_create_buffer" not in hardware.extensions.split():
        raise Skip("the device cannot work in the host's memory, so mapping would copy")
    create = CREATE_BUFFER_NV(extension_function(hardware.platform, "clCreateBufferNV"))
    status = c_int()
    made = create(
        handle(device.context), flags.READ_WRITE, LOCATION_HOST_NV, size, None, byref(status)
    )
    check(status.value, "clCreateBufferNV")
    return cl.Buffer.from_int_ptr(made, retain=False)
