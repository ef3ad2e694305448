"""Jupyter kernels of this environment, whatever other kernels are registered."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, get_ident

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode
from traitlets import default

from .outputs import IN_REPORT

# Starting a kernel and importing pandas and matplotlib costs as much as a notebook's own work, so
# a kernel runs one notebook after another. This comes before each.
AFRESH = """\
%reset -f
import gc, os, sys
gc.set_threshold(1_000_000)  # plots make many objects, and little garbage
os.chdir({folder!r})
if "matplotlib" in sys.modules:
    sys.modules["matplotlib"].rc_file_defaults()
del gc, os, sys
"""


class OwnKernel(KernelSpecManager):
    """With no folders to search, `python3` is the interpreter that is running now."""

    @default("kernel_dirs")
    def no_folders(self) -> list[str]:
        return []


class Kernel:
    """Its sockets are in a private folder: a TCP port would be open to every user of the node."""

    def __init__(self, private: Path, folder: Path) -> None:
        private.mkdir()
        self.folder, self.log = folder.resolve(), private / "log"
        self.manager = AsyncKernelManager(
            kernel_spec_manager=OwnKernel(),
            transport="ipc",
            ip=str(private / "socket"),
            connection_file=str(private / "kernel.json"),
        )
        self.client = NotebookClient(nbformat.v4.new_notebook(), self.manager, record_timing=False)
        # In a folder of its own, IPython runs none of the user's start-up files.
        env = os.environ | {IN_REPORT: "1", "IPYTHONDIR": str(private), "TMPDIR": str(private)}
        if os.path.expanduser("~") == "~":  # a user with no name, as in some containers
            env["HOME"] = str(private)
        with self.log.open("wb") as log:
            self.client.start_new_kernel(env=env, cwd=self.folder, stdout=log, stderr=log)

    def execute(self, notebook: NotebookNode) -> None:
        afresh = nbformat.v4.new_code_cell(AFRESH.format(folder=str(self.folder)))
        try:
            if not self.client.kc:
                self.client.start_new_kernel_client()
            for one in (nbformat.v4.new_notebook(cells=[afresh]), notebook):
                self.client.nb = one
                self.client.reset_execution_trackers()
                for place, cell in enumerate(one.cells):
                    self.client.execute_cell(cell, place, self.client.code_cells_executed + 1)
        except RuntimeError as death:
            last_words = self.log.read_text(errors="replace").splitlines()[-1:]
            raise RuntimeError(". ".join([str(death), *last_words])) from None

    def kill(self) -> None:
        """With what its cells started, which shares its process group."""
        process = getattr(self.manager.provisioner, "process", None)
        if process and process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def close(self) -> None:
        """Only while no thread is using its sockets."""
        self.kill()
        if self.client.kc:
            self.client.kc.stop_channels()


class Kernels:
    """A kernel for each thread, and a new one after a failure."""

    def __init__(self, private: Path, folder: Path) -> None:
        self.private, self.folder = private, folder
        self.started: list[Kernel] = []
        self.idle: dict[int, Kernel] = {}
        self.is_stopped = False
        self.starting = Lock()

    def execute(self, notebook: NotebookNode) -> None:
        kernel = self.idle.pop(get_ident(), None) or self.start()
        try:
            kernel.execute(notebook)
        except Exception:
            kernel.close()
            raise
        self.idle[get_ident()] = kernel

    def start(self) -> Kernel:
        with self.starting:
            if self.is_stopped:
                raise InterruptedError
            self.started.append(Kernel(self.private / str(len(self.started)), self.folder))
            return self.started[-1]

    def stop(self) -> None:
        with self.starting:
            self.is_stopped = True
        for kernel in self.started:
            kernel.kill()
        while self.idle:
            self.idle.popitem()[1].close()


@contextmanager
def kernels_in(folder: Path) -> Iterator[Kernels]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as private:
        # A socket's path holds 107 bytes, and TMPDIR may be longer. This name is always short.
        opened = os.open(private, os.O_RDONLY)
        kernels = Kernels(Path(f"/proc/{os.getpid()}/fd/{opened}"), folder)
        try:
            yield kernels
        finally:
            kernels.stop()
            os.close(opened)
