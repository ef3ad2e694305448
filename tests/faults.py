"""A small study that can go wrong in every way."""

import ctypes
from pathlib import Path

import numpy as np

import gpu_study as gs

DOUBLE = """kernel void twice(global const float *x, global float *out) {
    size_t i = get_global_id(0); %s; }"""

BODIES = {
    "none": "out[i] = 2 * x[i]",
    "unwritten": "if (i != 7) out[i] = 2 * x[i]",
    "syntax": "out[i] = 2 * undeclared_name",
    "segfault": "*(volatile global float *)(size_t)(8 + 0 * x[i]) = 1",
    "endless": "while (((volatile global const float *)x)[0] < 2) {} out[i] = 1",
}


def doubling(device, body, count=64, group=None, **options):
    x = np.random.default_rng(0).random(count, np.float32)
    out = device.output(count, np.float32)
    kernel = device.kernel(DOUBLE % body, "twice", device.upload(x), out)
    return gs.Trial(device.launcher(kernel, count, group), out, 2 * x, 8 * count, **options)


@gs.study(
    fault=["unwritten", "syntax", "segfault", "abort", "endless", "refused", "typo", "skip", "none"]
)
def faulty(device, fault):
    if fault == "abort":
        print("driver: out of luck", flush=True)
        ctypes.CDLL(None).abort()
    if fault == "skip":
        raise gs.Skip("not today")
    if fault == "typo":
        device.uplaod(f"{Path.home()}/x")
    return doubling(
        device, BODIES.get(fault, BODIES["none"]), group=7 if fault == "refused" else None
    )


N = 1024
TWOS = np.full(N, 2, np.float32)
KERNELS = """
kernel void empty(global float *y) {}
kernel void two(global float *y) { y[get_global_id(0)] = 2; }
kernel void double_it(global float *y) { y[get_global_id(0)] *= 2; }
kernel void odd_ones(global int *y) { if (get_global_id(0) % 2) y[get_global_id(0)] = 1; }
kernel void slow(global float *y) {
    float a = get_global_id(0);
    for (int k = 0; k < 1500000; k++) a = sqrt(a + 1);
    y[get_global_id(0)] = a > 0 ? 2 : 0;
}
"""


def launch_of(device, name, y, items=N):
    return device.launcher(device.kernel(KERNELS, name, y), items)
