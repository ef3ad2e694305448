"""Host copies that neither block nor make an event. pyopencl's block if the event is dropped."""

from ctypes import c_size_t, c_void_p
from functools import partial
from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from .loader import LOADER, check, handle


class Transfer:
    """A prepared copy between part of an array and the same part of a buffer."""

    def __init__(
        self,
        call: str,
        queue: cl.CommandQueue,
        buffer: cl.Buffer,
        array: NDArray[Any],
        part: slice = slice(None),
    ) -> None:
        host = array[part]
        offset = c_size_t((part.start or 0) * array.itemsize)
        where = (offset, c_size_t(host.nbytes), c_void_p(host.ctypes.data))
        self.call, self.function = call, getattr(LOADER, call)
        self.arguments = (handle(queue), handle(buffer), 0, *where, 0, None, None)
        self.alive = (queue, buffer, array)

    def __call__(self) -> None:
        check(self.function(*self.arguments), self.call)


uploading = partial(Transfer, "clEnqueueWriteBuffer")
downloading = partial(Transfer, "clEnqueueReadBuffer")
