"""The process in which OpenCL runs, so that a driver's crash or hang costs one case."""

import ctypes
import faulthandler
import os
import signal
import sys
import tempfile
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

PR_SET_PDEATHSIG = 1
LAST_WORDS = 1500


class WorkerLost(Exception):
    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def settle_in(parent: int, log: int) -> None:
    # The kernel ends this process with its parent, even inside a driver call that never returns.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    output = os.open(f"/proc/{parent}/fd/{log}", os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    sys.stdout = sys.stderr
    process_executor._USE_PSUTIL = False  # else loky takes cached inputs for a leak and restarts


def call_by_name(module: str, function: str, *args: object) -> Any:
    faulthandler.disable()  # a Python stack would bury the driver's last words
    return getattr(import_module(f"gpu_study.{module}"), function)(*args)


class Worker:
    """One process, started at the first call and again after it is lost or stopped."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = dict(env)
        self.pool: ProcessPoolExecutor | None = None
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the worker)

    def call(self, module: str, function: str, *args: object, timeout: float) -> Any:
        """Call a function of the package by name, so that this process need not import it."""
        if self.pool is None:
            self.pool = ProcessPoolExecutor(
                max_workers=1,
                initializer=settle_in,
                initargs=(os.getpid(), self.log.fileno()),
                # For the programs that a study builds itself: that cache fails on Intel's runtime.
                env={**self.env, "PYOPENCL_NO_CACHE": "1"},
            )
        self.log.truncate(0)
        try:
            return self.pool.submit(call_by_name, module, function, *args).result(timeout)
        except TimeoutError:
            raise self.lost("timeout", f"no answer within {timeout:g} s") from None
        except BrokenProcessPool as error:
            ending = str(error).partition("exit codes of the workers are ")[2].split("\n")[0]
            raise self.lost("crashed", f"the worker died {ending}".strip()) from None
        except BaseException:
            self.stop()
            raise

    def lost(self, status: str, cause: str) -> WorkerLost:
        self.stop()
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - LAST_WORDS))
        words = self.log.read().decode(errors="replace").strip()
        return WorkerLost(status, f"{cause}; its last words: {words}" if words else cause)

    def stop(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool = None


warm: list[Worker] = []


def warm_worker(env: Mapping[str, str]) -> Worker:
    """The worker of the last call, unless the driver's settings have changed since."""
    if warm and warm[0].env != env:
        warm.pop().stop()
    if not warm:
        warm.append(Worker(env))
    return warm[0]
