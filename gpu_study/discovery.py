"""Which devices there are, and which of them the user means."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from warnings import warn

from .drivers import driver_settings
from .errors import StudyError, hint
from .workers import WorkerLost, warm_worker

if TYPE_CHECKING:
    import pandas as pd

LISTING_SECONDS = 30.0


@dataclass(frozen=True)
class DeviceInfo:
    """What a driver says of a device. Sizes are bytes."""

    name: str
    platform: str
    vendor: str
    type: str
    driver: str
    opencl: str
    position: int  # among its platform's devices: tells identical cards apart
    pci: str
    vendor_id: int
    compute_units: int
    clock_mhz: int
    memory: int
    max_allocation: int
    cache: int
    local_memory: int
    max_group_size: int
    max_item_sizes: list[int]
    sub_group_sizes: list[int]
    unified_memory: bool
    fp64: bool
    out_of_order: bool
    native_pipes: bool
    sub_groups: bool
    command_buffers: bool
    compute_engines: int
    copy_engines: int
    tree: list[str]
    loader_env: dict[str, str] = field(default_factory=dict)  # loads this driver alone

    @property
    def is_cpu(self) -> bool:
        return self.type == "cpu"

    @property
    def is_nvidia(self) -> bool:
        return self.platform.startswith("NVIDIA")

    @property
    def identity(self) -> tuple[str, str, str, int]:
        return self.platform, self.driver, self.name, self.position

    def public(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if key != "loader_env"}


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


def select(found: list[DeviceInfo], typed: object) -> list[DeviceInfo]:
    text = plain("" if typed is None else str(typed))
    if text == "all":
        return found
    if text.isdecimal() and int(text) < len(found):
        return [found[int(text)]]
    if text in ("", "gpu", "cpu"):
        matches = [info for info in found if text in ("", info.type)][:1]
    elif text.isdecimal() and len(text) < 3:  # a wrong index, not a model number
        matches = []
    else:
        matches = [info for info in found if text in plain(platform_names(info))] or [
            info for info in found if text in plain(f"{info.name} {info.pci}")
        ]
    if len(matches) == 1:
        return matches
    menu = ", ".join(
        f"{index} {info.name} ({info.platform})"
        for index, info in enumerate(found)
        if info in (matches or found)
    )
    if matches:
        raise StudyError(f'"{typed}" matches several devices. Give the index of one: {menu}.')
    words = [
        word for info in found for word in plain(f"{platform_names(info)} {info.name}").split()
    ]
    raise StudyError(f'No device matches "{typed}".{hint(text, words)} Devices: {menu}.')


def plain(name: str) -> str:
    return " ".join(re.sub(r"\((r|tm)\)", " ", name.casefold()).split())


def platform_names(info: DeviceInfo) -> str:
    return info.platform.replace("PoCL", "PoCL Portable Computing Language")


def devices(env: Mapping[str, object] | None = None) -> "pd.DataFrame":
    """One row per OpenCL device, the default one first. The index is a valid `device=`.

    Example:
        gs.devices()[["name", "platform", "native_pipes"]]
    """
    import pandas as pd

    return pd.DataFrame(info.public() for info in list_devices(driver_settings(env or {})))
