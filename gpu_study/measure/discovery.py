"""Which devices there are, the default one first."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from warnings import warn

from ..device_info import DeviceInfo
from ..errors import StudyError
from .variables import driver_settings
from .workers import WorkerLost, warm_worker

if TYPE_CHECKING:
    import pandas as pd

LISTING_SECONDS = 30.0


def list_devices(env: Mapping[str, str]) -> list[DeviceInfo]:
    try:
        found = ask_loader(env)
    except WorkerLost:
        found = ask_each_driver(env)
    # A loader can list one platform twice, and loaders differ in their order.
    distinct = {info.identity: info for info in found}.values()
    if not distinct:
        raise StudyError(
            "No OpenCL device was found. Install your GPU's OpenCL driver, or PoCL for the CPU "
            "(pocl-cpu on conda-forge, pocl-binary-distribution on PyPI)."
        )
    return sorted(distinct, key=preference)


def preference(info: DeviceInfo) -> tuple[object, ...]:
    """The strongest GPU comes first, then the CPU runtime that can run most."""
    if info.is_cpu:
        return True, -info.native_pipes, -info.command_buffers - info.sub_groups, info.identity
    return False, info.unified_memory, -info.compute_units * info.clock_mhz, info.identity


def ask_loader(env: Mapping[str, str]) -> list[DeviceInfo]:
    worker = warm_worker(env)
    if worker.pool:
        with suppress(WorkerLost):  # it may have died while idle, which is no driver's fault
            return worker.call("opencl.probe", "describe_all", timeout=LISTING_SECONDS)
    return worker.call("opencl.probe", "describe_all", timeout=LISTING_SECONDS)


def ask_each_driver(env: Mapping[str, str]) -> list[DeviceInfo]:
    """One driver that crashes takes the loader with it, so give each a process of its own."""
    found = []
    for file in driver_files():
        alone = {"OCL_ICD_VENDORS": str(file)}
        try:
            found += [replace(info, loader_env=alone) for info in ask_loader({**env, **alone})]
        except WorkerLost as lost:
            warn(f"The driver in {file.name} is broken and left out: {lost}", stacklevel=1)
    return found


def driver_files() -> list[Path]:
    if chosen := os.environ.get("OCL_ICD_VENDORS"):
        return sorted(Path(chosen).glob("*.icd"))
    spec = find_spec("pyopencl")
    wheel = [Path(spec.origin).with_name(".libs")] if spec and spec.origin else []
    folders = [Path(sys.prefix, "etc/OpenCL/vendors"), Path("/etc/OpenCL/vendors"), *wheel]
    return [file for folder in folders for file in sorted(folder.glob("*.icd"))]


def devices(env: Mapping[str, object] | None = None) -> "pd.DataFrame":
    """One row per OpenCL device, the default one first. The index is a valid `device=`."""
    import pandas as pd

    return pd.DataFrame(info.public() for info in list_devices(driver_settings(env or {})))
