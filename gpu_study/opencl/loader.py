"""The OpenCL calls that pyopencl does not offer, through the loader that pyopencl itself uses."""

import ctypes
import inspect
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import pyopencl as cl

# The symbols of pyopencl's extension module include those of the loader that it is linked to.
LOADER = ctypes.CDLL(inspect.getfile(cl.Context))


def handle(thing: Any) -> c_void_p:
    return c_void_p(thing.int_ptr)


def check(status: int, call: str) -> None:
    if status:
        raise RuntimeError(f"{call} failed: {cl.status_code.to_string(status, '%d')}")


def extension_function(platform: cl.Platform, name: str) -> int:
    find = LOADER.clGetExtensionFunctionAddressForPlatform
    find.restype = c_void_p
    if not (address := find(handle(platform), name.encode())):
        raise RuntimeError(f"the driver lists the extension of {name}, but lacks the function")
    return address


def device_query(device: cl.Device, key: int) -> bytes:
    """The raw answer to a device query, or nothing if the driver does not know the query."""
    size = c_size_t()
    if LOADER.clGetDeviceInfo(handle(device), key, c_size_t(0), None, byref(size)):
        return b""
    answer = ctypes.create_string_buffer(size.value)
    check(LOADER.clGetDeviceInfo(handle(device), key, size, answer, None), "clGetDeviceInfo")
    return answer.raw
