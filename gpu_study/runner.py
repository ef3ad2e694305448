"""Runs a sweep: round after round over all cases, each result stored as it arrives."""

import linecache
import platform
import re
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from importlib.metadata import version
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle
from filelock import FileLock, Timeout
from tqdm import tqdm

from . import __version__, store
from .axes import Count, Real, choose, listed
from .defaults import TIMEOUT
from .definition import Case, Study
from .discovery import DeviceInfo, list_devices, select
from .drivers import driver_settings
from .errors import StudyError
from .frames import Run, load
from .planning import ROUNDS, find_studies, list_cases, read_axes
from .privacy import scrub
from .resources import KERNELS
from .studies import NAMES
from .workers import WorkerLost, warm_worker

IDLE_BYTES = 2**30  # a worker that holds more is not kept warm: drivers leak


@dataclass
class Sweep:
    """Everything that one run measures on one device."""

    info: DeviceInfo
    studies: list[Study]
    settings: dict[str, Any]
    env: dict[str, str]
    progress: bool = True

    def __post_init__(self) -> None:
        chosen, profile = self.settings["axes"], self.settings["profile"]
        self.cases = {
            study.name: list_cases(study, chosen[study.name], profile, self.info)
            for study in self.studies
        }
        self.pickled = {study.name: pickled(study) for study in self.studies}
        self.calibration: dict[str, Any] = {}

    def start(self, results: Path, label: str, seconds: float = float("inf")) -> Run:
        with taking_turns(self.info):
            return self.finish(store.create(results, self.header(label)), seconds)

    def header(self, label: str) -> dict[str, Any]:
        libraries = {name: version(name) for name in ("pyopencl", "numpy")}
        return {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "label": label,
            "device": self.info.public(),
            "versions": {
                "gpu_study": __version__,
                "python": platform.python_version(),
                "linux": platform.release(),
                **libraries,
            },
            "env": stored_env(self.env, self.info),
            "settings": self.settings,
            "studies": {
                study.name: {"axes": list(study.axes), "cases": len(self.cases[study.name])}
                for study in self.studies
            },
        }

    def finish(self, folder: Path, seconds: float = float("inf")) -> Run:
        """Measure what the folder lacks. No round after the second is to end past `seconds`."""
        try:
            self.measure_missing(folder, seconds)
        except (KeyboardInterrupt, StudyError) as stop:
            with suppress(StudyError):
                load(folder).write_csv()
            stop.add_note(f"What was finished is in {folder}. Continue it with --resume.")
            raise
        run = load(folder)
        run.write_csv()
        return run

    def measure_missing(self, folder: Path, seconds: float) -> None:
        rounds, owed = self.settings["rounds"], self.owed_rounds(folder)
        store.drop_cut_lines(folder)
        began = time.monotonic()
        total = sum(len(left) for _, _, left in owed)
        # smoothing=0: cases differ so much that only the overall rate predicts the time left.
        with tqdm(
            total=total, unit="case", smoothing=0, leave=False, disable=not self.progress
        ) as bar:
            for round_ in range(rounds):
                if round_ >= 2 and (time.monotonic() - began) * (round_ + 1) / round_ > seconds:
                    break
                for study, case, left in owed:
                    if round_ in left:
                        bar.set_description(f"round {round_ + 1}/{rounds} {study.name}", False)
                        record = {"case": case, "round": round_, **self.measure(study, case)}
                        store.append(folder, study.name, record)
                        settled = {round_} if record["status"] == "ok" else set(left)
                        left -= settled
                        bar.update(len(settled))
        worker = warm_worker(self.env | self.info.loader_env)
        with suppress(WorkerLost):
            if worker.pool and worker.call("opencl.jobs", "end_run", timeout=TIMEOUT) > IDLE_BYTES:
                worker.stop()

    def owed_rounds(self, folder: Path) -> list[tuple[Study, Case, set[int]]]:
        owed = []
        for study in self.studies:
            left = {
                tuple(case.values()): set(range(self.settings["rounds"]))
                for case in self.cases[study.name]
            }
            for record in store.read_records(folder, study.name, list(study.axes)):
                self.calibration |= record.get("calibration", {})
                rounds = left.get(tuple(record["case"][axis] for axis in study.axes), set())
                rounds -= {record["round"]} if record["status"] == "ok" else set(rounds)
            cases = self.cases[study.name]
            owed += [(study, case, left[tuple(case.values())]) for case in cases]
        return owed

    def measure(self, study: Study, case: Case) -> store.Record:
        named = self.settings["axes"][study.name]
        job = {
            "info": self.info,
            "build": self.pickled[study.name],
            "case": case,
            "calibration": self.calibration,
            "trimmable": set() if self.settings["profile"] == "full" else case.keys() - named,
            # Kernel files are looked for there first, and no stray one may replace ours.
            "folder": KERNELS if study.name in NAMES else Path.cwd(),
        }
        worker = warm_worker(self.env | self.info.loader_env)
        try:
            record = worker.call("opencl.jobs", "run_job", job, timeout=self.settings["timeout"])
        except WorkerLost as lost:
            record = {"status": lost.status, "detail": str(lost)}
        if record["status"] in store.FAILURES:
            worker.stop()  # its driver, or its memory, can no longer be trusted
        if place := record.pop("place", None):
            file, line, function = place
            code = linecache.getline(file, line).strip()  # only this process knows notebook cells
            record["detail"] += f"\n  at line {line}, in {function}: {code}"
        if "detail" in record:
            record["detail"] = scrub(record["detail"])
        self.calibration |= record.get("calibration", {})
        return record


def pickled(study: Study) -> bytes:
    """A user's study travels as code: a warm worker may hold an older copy of its module."""
    module = sys.modules.get(study.build.__module__)
    if module and study.name not in NAMES:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(study.build)
    except (TypeError, ValueError, cloudpickle.pickle.PicklingError) as error:
        raise StudyError(
            f"{study.name} uses an object that cannot be sent to the worker process ({error}). "
            "Make OpenCL objects inside the study, from its device argument."
        ) from None


def stored_env(env: Mapping[str, str], info: DeviceInfo) -> dict[str, str]:
    return {
        name: scrub(value) if "/" in value else value
        for name, value in env.items()
        if info.platform == "PoCL" or not name.startswith("POCL_")
    }


@contextmanager
def taking_turns(info: DeviceInfo) -> Iterator[None]:
    """Hold the machine-wide lock of a device. All CPU runtimes share the one processor."""
    hardware = "cpu" if info.is_cpu else info.pci or f"{info.name} {info.position}"
    # Not TMPDIR: batch systems give each job its own.
    lock = FileLock(f"/tmp/gpu-study-{re.sub('[^0-9A-Za-z]+', '-', hardware)}.lock", mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another run on {info.name} to end.", file=sys.stderr)
        lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()


def plan_sweeps(
    studies: object,
    axes: Mapping[str, object],
    device: object = None,
    profile: object = None,
    rounds: object = None,
    timeout: object = None,
    env: Mapping[str, object] | None = None,
    progress: bool = True,
) -> list[Sweep]:
    found = find_studies([studies])
    profile = choose("profile", profile or "default", ROUNDS)
    settings = {
        "profile": profile,
        "rounds": ROUNDS[profile] if rounds is None else Count(1000).one("rounds", rounds),
        "timeout": TIMEOUT if timeout is None else Real(0.1, 86400).one("timeout", timeout),
        "axes": read_axes(found, axes),
    }
    variables = driver_settings(env or {})
    chosen = select(list_devices(variables), device)
    return [Sweep(info, found, settings, variables, progress) for info in chosen]


def resume_run(folder: Path, own_studies: tuple[object, ...], progress: bool) -> Run:
    header = store.read_header(folder)
    own = {study.name: study for study in find_studies(own_studies)} if listed(own_studies) else {}
    if missing := header["studies"].keys() - own.keys() - set(NAMES):
        name = min(missing)
        raise StudyError(f"{name} is a study of your own: use gs.run({name}, resume=...).")
    if extra := own.keys() - header["studies"].keys():
        raise StudyError(f"{min(extra)} is not part of the run in {folder}.")
    env = driver_settings(header["env"])
    then = header["device"]
    same = [
        info
        for info in list_devices(env)
        if all(getattr(info, key) == then[key] for key in SAME_DEVICE)
    ]
    if not same:
        raise StudyError(
            f"This run is of {then['name']} ({then['platform']}, driver {then['driver']}), and "
            "this machine has no such device with that driver. Start a new run."
        )
    if added := stored_env(env, same[0]).keys() - header["env"].keys():
        raise StudyError(f"{min(added)} was not set when this run began. Unset it to resume.")
    studies = find_studies(own.get(name, name) for name in header["studies"])
    with taking_turns(same[0]):
        return Sweep(same[0], studies, header["settings"], env, progress).finish(folder)


SAME_DEVICE = ("name", "platform", "driver", "position", "pci", "compute_units")


def run(
    *studies: object,
    device: object = None,
    profile: str | None = None,
    results: str | PathLike[str] | None = None,
    label: str | None = None,
    rounds: object = None,
    timeout: object = None,
    env: Mapping[str, object] | None = None,
    resume: str | PathLike[str] | None = None,
    progress: bool = True,
    axes: Mapping[str, object] | None = None,
    **named_axes: object,
) -> Any:
    """Measure studies, store the run and return it (a list of runs for `device="all"`).

    Args:
        studies: Names of built-in studies, or studies of your own. None means all built-in ones.
        device: Part of a device's or platform's name, an index, "gpu", "cpu" or "all".
        profile: "quick", "default" or "full".
        results: The folder in which the run's own folder is made; "results" unless given.
        label: Stands for this machine in the run, in place of the host name.
        rounds: How often each case is measured, spread over the run.
        timeout: Seconds that one round of one case may take.
        env: Driver variables for this run, such as {"CUDA_DEVICE_MAX_CONNECTIONS": 32}.
        resume: The folder of an unfinished run, to be finished with its own settings.
        progress: Whether to show a progress bar.
        axes: Axis values by name. "pipes.size" sets an axis of one study alone.
        named_axes: The same, as keywords.

    Example:
        run = gs.run("pipes", device="pocl", size=["4K", "4M"], dtype="int4")
        run.cases
    """
    axes = {**(axes or {}), **named_axes}
    for name in named_axes.keys() - {axis for one in find_studies(studies) for axis in one.axes}:
        if close := get_close_matches(name, signature(run).parameters, n=1, cutoff=0.8):
            raise StudyError(f'Unknown option "{name}". Did you mean "{close[0]}"?')
    if resume is not None:
        options = (device, profile, results, label, rounds, timeout, env or None, axes or None)
        if any(option is not None for option in options):
            raise StudyError("A resumed run keeps its own settings. Leave the other options out.")
        return resume_run(Path(resume).expanduser(), studies, progress)
    sweeps = plan_sweeps(studies, axes, device, profile, rounds, timeout, env, progress)
    folder = Path(results or "results").expanduser()
    runs = [sweep.start(folder, str(label or socket.gethostname())) for sweep in sweeps]
    return runs if str(device).strip().casefold() == "all" else runs[0]
