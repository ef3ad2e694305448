"""How the studies set up their kernels."""

import numpy as np
import pyopencl as cl

from ...opencl.device import Device
from ...opencl.kernels import Program, kernel_in
from ...opencl.launching import Launch

USUAL_GROUP = 256


def kernel_of(device: Device, program: Program, name: str, *args: object) -> cl.Kernel:
    """As `device.kernel`, for the many kernels that each case takes from one program."""
    kernel = kernel_in(program, name, args)
    device.held += args
    return kernel


def usual_group(device: Device, kernel: cl.Kernel) -> int:
    """The work-items in a group, for a kernel that takes groups of any size."""
    return device.info.group_size(min(USUAL_GROUP, device.largest_group(kernel)))


def in_blocks(device: Device, kernel: cl.Kernel, blocks: int) -> Launch:
    """Launch an untimed kernel with a group for each block. A CPU core does best alone."""
    lanes = 1 if device.info.is_cpu else usual_group(device, kernel)
    return device.launcher(kernel, blocks * lanes, lanes)


def failures_in(device: Device, counter: cl.Buffer) -> int:
    count = np.empty(1, np.uint32)
    cl.enqueue_copy(device.queue, count, counter)
    return int(count[0])
