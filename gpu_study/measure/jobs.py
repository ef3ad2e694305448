"""What the worker process does when the runner calls."""

import ctypes
import linecache
import os
import pickle
import sysconfig
import time
import traceback
from typing import Any

import psutil

from ..definition import Trial
from ..errors import Skip
from ..opencl.device import Device
from ..opencl.probe import all_devices
from ..resources import PACKAGE
from ..store.folder import Record
from .checking import Wrong
from .timing import time_round

LONGEST_DETAIL = 4000
LIBRARIES = (str(PACKAGE), sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))

opened: dict[tuple[object, ...], Device] = {}


def open_device(identity: tuple[object, ...]) -> Device:
    if identity not in opened:
        found = {info.identity: (info, device) for info, device in all_devices()}
        if identity not in found:
            raise RuntimeError("the driver no longer lists this device")
        opened[identity] = Device(*found[identity])
    return opened[identity]


def run_job(job: dict[str, Any]) -> Record:
    try:
        os.chdir(job["folder"])
        device = open_device(job["info"].identity)
        device.calibration = dict(job["calibration"])
        record = attempt(device, job)
        device.end_case()
        # pyopencl files code there for every kernel object, and searches it all for a new name.
        linecache.clearcache()
    except Exception as error:  # as text: pyopencl's exceptions do not pickle
        detail = f"{type(error).__name__}: {error}"[:LONGEST_DETAIL]
        return {"status": "error", "detail": detail, "place": users_line(error)}
    found = {
        key: value for key, value in device.calibration.items() if key not in job["calibration"]
    }
    return record | ({"calibration": found} if found else {})


def attempt(device: Device, job: dict[str, Any]) -> Record:
    build = pickle.loads(job["build"])
    began, load = time.monotonic(), other_load()
    try:
        trial = build(device, **job["case"])
        if not isinstance(trial, Trial):
            raise TypeError(f"A study must return a gs.Trial, not {type(trial).__name__}")
        record = {"status": "ok", **time_round(device, trial)}
    except Skip as skip:
        return {"status": "skipped", "detail": str(skip) or "skipped by the study"}
    except Wrong as wrong:
        return {"status": "wrong", "detail": str(wrong)[:LONGEST_DETAIL]}
    wall = time.monotonic() - began
    return record | {"wall": round(wall, 3), "other_load": round(other_load() - load, 3)}


def other_load() -> float:
    """Seconds per core that others have taken from the cores that this process may use."""
    allowed = os.sched_getaffinity(0)
    cores = [times for core, times in enumerate(psutil.cpu_times(True)) if core in allowed]
    busy = sum(times.user + times.nice + times.system + times.steal for times in cores)
    return (busy - sum(os.times()[:4])) / len(cores)


def users_line(error: Exception) -> tuple[str, int | None, str] | None:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((*LIBRARIES, "<pyopencl"))]
    return (own[-1].filename, own[-1].lineno, own[-1].name) if own else None


def end_run() -> int:
    """Give the run's inputs back, and say how much memory is still held. Programs stay built."""
    for device in opened.values():
        device.forget()
    ctypes.CDLL(None).malloc_trim(0)  # glibc would keep the freed buffers
    return psutil.Process().memory_info().rss
