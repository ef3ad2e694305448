"""The installed OpenCL drivers, and how a process loads one of them alone.

Drivers that share a process can crash each other, each with its own copy of LLVM.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..host import text_of
from .folders import twin_elsewhere

SYSTEM_FOLDER = Path("/etc/OpenCL/vendors")
OWN_LIBRARIES = Path(sys.prefix, "lib")
COMPILERS = ("libLLVM", "libclang")


@dataclass(frozen=True)
class Driver:
    name: str  # of the file that announces it
    library: str  # a path, or a name that the linker looks for
    installed: float = 0  # changes when the driver is upgraded

    def alone(self) -> dict[str, str]:
        """The variables with which ocl-icd and Khronos's loader load no other driver."""
        if not self.library:
            return {}
        library, real = self.library, Path(self.library).resolve()
        # Intel's CPU runtime looks for its files by its real path, which it cuts at a space.
        if real.name.startswith("libintelocl") and " " in str(real) and "/" in library:
            library = str(twin_elsewhere(real))
        env = {"OCL_ICD_VENDORS": library, "OCL_ICD_FILENAMES": library}
        if own := libraries_hidden_by_conda(self.library):
            env["LD_PRELOAD"] = " ".join([*os.environ.get("LD_PRELOAD", "").split(), *own])
        return env


# Where no file announces a driver, the loader may still know a place of its own.
LEFT_TO_THE_LOADER = Driver("the loader's own folder", library="")


def installed_drivers() -> list[Driver]:
    """Those that a loader would find, each once."""
    places = [os.environ[variable]] if (variable := replacing_variable()) else usual_places()
    places += filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(":"))
    found: dict[str, Driver] = {}
    for place in places:
        for driver in drivers_at(place):
            if "/" not in driver.library or os.path.exists(driver.library):
                found.setdefault(os.path.realpath(driver.library), driver)
    return list(found.values())


def replacing_variable() -> str | None:
    """The one that is set to name a place instead of the usual ones."""
    return next(filter(os.environ.get, ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH")), None)


def usual_places() -> list[str]:
    places: list[Any] = [Path(sys.prefix, "etc/OpenCL/vendors"), SYSTEM_FOLDER]
    if (pyopencl := find_spec("pyopencl")) and pyopencl.origin:
        places.append(Path(pyopencl.origin).with_name(".libs"))
    for runtime in metadata.distributions(name="intel-opencl-rt"):  # the `cpu` extra
        places += [file.locate() for file in runtime.files or [] if file.name == "libintelocl.so"]
    return [os.path.abspath(place) for place in places]


def drivers_at(place: str) -> Iterator[Driver]:
    """A place is a folder of .icd files, one such file, or a driver's library."""
    path = Path(place)
    if path.suffix == ".icd":
        files = [path if "/" in place or path.exists() else SYSTEM_FOLDER / path]
    elif path.is_dir():
        files = sorted(path.glob("*.icd"))
    else:
        files = []
        yield Driver(path.name, os.path.abspath(path) if "/" in place else place)
    for file in files:
        if library := text_of(file).strip():
            beside = file.parent / library  # as in a wheel, whose loader looks beside itself
            located = os.path.abspath(beside) if beside.is_file() else library
            yield Driver(file.name, located, file.stat().st_ctime)


def libraries_hidden_by_conda(library: str) -> list[str]:
    """The system's libraries that a system driver needs, where conda's would not serve.

    conda's Python has its own folder searched first, for every library in the process.
    """
    if not OWN_LIBRARIES.with_name("conda-meta").exists() or library.startswith(sys.prefix):
        return []
    hidden = []
    for name, path in linked_libraries(library).items():
        condas = OWN_LIBRARIES / name
        # Two builds of LLVM differ in their targets and symbols. Of any other, the newer serves.
        if condas.exists() and (name.startswith(COMPILERS) or is_newer(path, condas)):
            hidden.append(path)
    return hidden


def linked_libraries(library: str) -> dict[str, str]:
    """What the library would load into a program of the system's. None of its code runs."""
    tracing = os.environ | {"LD_PRELOAD": library, "LD_TRACE_LOADED_OBJECTS": "1"}
    listing = subprocess.run(["/bin/sh"], env=tracing, capture_output=True, input="", text=True)
    return dict(re.findall(r"(\S+) => (/\S+)", listing.stdout))


def is_newer(library: str, other: Path) -> bool:
    return other.is_symlink() and version(library) > version(other)  # only a link's target tells


def version(library: str | Path) -> list[int]:
    """6, 0 and 33 for a link to libstdc++.so.6.0.33."""
    ending = Path(library).resolve().name.partition(".so")[2]
    return [int(part) for part in re.findall(r"\d+", ending)]
