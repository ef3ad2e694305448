"""The runner's side of the worker: whatever happens there comes back as a case's outcome."""

import linecache
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..device_info import DeviceInfo
from .messages import Job, Outcome, Setting
from .workers import WorkerLost, import_path, warm_worker, working_folder

SUSPENDED_TRIES = 3
CHORE_SECONDS = 60.0  # for all that is not a case, such as opening the device
RAISED = (OSError, RuntimeError)  # the two forms in which the worker's exceptions arrive


class Remote:
    def __init__(
        self, info: DeviceInfo, builds: dict[str, bytes], env: Mapping[str, str], timeout: float
    ) -> None:
        self.info, self.builds, self.timeout = info, builds, timeout
        self.worker = warm_worker({**env, **info.loader_env})
        self.has_begun = False
        self.tick: Callable[[], object] | None = None

    def call(self, function: str, *args: object, timeout: float = CHORE_SECONDS) -> Any:
        return self.worker.call("measure.jobs", function, *args, timeout=timeout, tick=self.tick)

    def begin(self) -> None:
        """Starting a worker and opening the device are no part of a case's time limit."""
        worker = self.worker
        if self.has_begun and worker.is_running:
            return
        with suppress(WorkerLost):  # it died while idle, which is no case's fault
            if worker.is_running and self.is_stale():
                worker.stop()
        if not worker.is_running:
            worker.start()
        surroundings = (working_folder(), worker.environment(), import_path())
        self.call("begin_run", Setting(self.info, self.builds, *surroundings, time.thread_time()))
        self.has_begun = True

    def is_stale(self) -> bool:
        since = self.worker.started
        return self.worker.call("measure.importing", "is_stale", since, timeout=CHORE_SECONDS)

    def measure(self, job: Job) -> Outcome:
        """A round that was suspended has the pause in a sample, so it is measured again."""
        for _ in range(SUSPENDED_TRIES):
            outcome = self.attempt("run_job", job)
            if not self.worker.was_suspended or outcome.record["status"] in ("crashed", "timeout"):
                return outcome
        if outcome.record["status"] == "ok":
            outcome.record["shared"] = True
        return outcome

    def attempt(self, function: str, job: Job) -> Outcome:
        try:
            self.begin()
            outcome = self.call(function, job, timeout=self.timeout)
        except WorkerLost as lost:
            detail = f"{lost.cause}, during {self.worker.phase}{lost.ending}"
            outcome = Outcome({"status": lost.status, "detail": detail}, [], is_sound=False)
        except RAISED as error:  # as when the device cannot be opened
            outcome = Outcome({"status": "error", "detail": str(error)}, [], is_sound=False)
        if not outcome.is_sound:
            self.stop()
        if outcome.place:
            file, line, within = outcome.place
            linecache.checkcache(file)
            code = linecache.getline(file, line).strip()  # only this process knows notebook cells
            outcome.record["detail"] += f"\n  at line {line}, in {within}: {code}"
        return outcome

    def wait_for_quiet(self, patience: float) -> bool:
        try:
            self.begin()
            return self.call("wait_for_quiet", patience, time.thread_time())
        except (WorkerLost, *RAISED):
            self.stop()
            return False

    def stop(self) -> None:
        self.worker.stop()
        self.has_begun = False

    def close(self) -> None:
        """Keep the worker warm, with nothing of this run left in it."""
        if self.has_begun and self.worker.is_running:
            self.has_begun, self.tick = False, None
            with suppress(WorkerLost, *RAISED):
                if self.call("end_run"):
                    return
            self.stop()
