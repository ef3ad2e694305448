"""Runs a sweep: round after round over all cases, each result stored as it arrives."""

import linecache
import platform
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
from tqdm import tqdm

from .. import __version__
from ..definition import Case, Study
from ..device_info import DeviceInfo
from ..errors import StudyError
from ..options import TIMEOUT
from ..store.folder import FAILURES, Record, append, create, drop_cut_lines, read_records
from ..store.frames import Run, load
from ..store.privacy import scrub
from .lock import taking_turns
from .planning import list_cases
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
        self.records: dict[str, list[Record]] = {}

    def start(self, results: Path, label: str, seconds: float = float("inf")) -> Run:
        with taking_turns(self.info):
            return self.finish(create(results, self.header(label)), seconds)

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
                study.name: {
                    "axes": list(study.axes),
                    "cases": len(self.cases[study.name]),
                    "planned": [list(case.values()) for case in self.cases[study.name]],
                    "built_in": bool(study.package),
                }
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
        drop_cut_lines(folder)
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
                        append(folder, study.name, record)
                        self.records[study.name].append(record)
                        settled = {round_} if record["status"] == "ok" else set(left)
                        left -= settled
                        bar.update(len(settled))
        worker = warm_worker(self.env | self.info.loader_env)
        with suppress(WorkerLost):
            if worker.pool and worker.call("measure.jobs", "end_run", timeout=TIMEOUT) > IDLE_BYTES:
                worker.stop()

    def owed_rounds(self, folder: Path) -> list[tuple[Study, Case, set[int]]]:
        owed = []
        for study in self.studies:
            left = {
                tuple(case.values()): set(range(self.settings["rounds"]))
                for case in self.cases[study.name]
            }
            self.records[study.name] = read_records(folder, study.name, list(study.axes))
            for record in self.records[study.name]:
                self.calibration |= record.get("calibration", {})
                rounds = left.get(tuple(record["case"][axis] for axis in study.axes), set())
                rounds -= {record["round"]} if record["status"] == "ok" else set(rounds)
            cases = self.cases[study.name]
            owed += [(study, case, left[tuple(case.values())]) for case in cases]
        return owed

    def measure(self, study: Study, case: Case) -> Record:
        if study.trim and (reason := study.trim(case, self.settings, self.records[study.name])):
            return {"status": "skipped", "detail": reason, "trimmed": True}
        job = {
            "info": self.info,
            "build": self.pickled[study.name],
            "case": case,
            "calibration": self.calibration,
            "folder": Path.cwd(),
        }
        worker = warm_worker(self.env | self.info.loader_env)
        try:
            record = worker.call("measure.jobs", "run_job", job, timeout=self.settings["timeout"])
        except WorkerLost as lost:
            record = {"status": lost.status, "detail": str(lost)}
        if record["status"] in FAILURES:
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
    if module and not module.__name__.startswith("gpu_study."):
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
