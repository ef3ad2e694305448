from dataclasses import replace

import numpy as np
import pytest


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_a_buffer_too_large_for_nvidias_fill_is_poisoned_to_its_last_byte(device, monkeypatch):
    monkeypatch.setattr(device, "info", replace(device.info, platform="NVIDIA CUDA"))
    monkeypatch.setattr("gpu_study.opencl.buffers.LARGEST_NVIDIA_FILL", 1000)
    monkeypatch.delattr("pyopencl.enqueue_fill_buffer")
    output = device.upload(np.zeros(100_003, np.uint8))
    output.poison()
    assert (output() == 0xFF).all()
