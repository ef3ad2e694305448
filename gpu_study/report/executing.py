"""Runs notebooks in this environment, whatever other kernels are registered."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, BinaryIO

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode
from traitlets import default

from ..host import usable_cores
from ..store.privacy import scrub
from . import page
from .outputs import IN_REPORT
from .parameters import INJECTED

MOST_KERNELS = 8
# Imports and plots make millions of objects that live as long as the kernel.
RARELY_COLLECT = "__import__('gc').set_threshold(1_000_000)"

Executed = tuple[NotebookNode, str]  # fit to share, and what stopped it if anything did


class OwnKernel(KernelSpecManager):
    """With no folders to search, `python3` is the interpreter that is running now."""

    @default("kernel_dirs")
    def no_folders(self) -> list[str]:
        return []


class Kernels:
    """Kernels with sockets in a private folder: a TCP port would be open to the node's users."""

    def __init__(self, private: str) -> None:
        self.private = private
        self.numbers = count()
        self.managers: list[AsyncKernelManager] = []
        self.is_stopped = False
        self.starting = Lock()

    def execute(self, notebook: NotebookNode, folder: Path) -> None:
        stem = f"{self.private}/{next(self.numbers)}"
        manager = AsyncKernelManager(
            kernel_spec_manager=OwnKernel(),
            transport="ipc",
            ip=stem,
            connection_file=f"{stem}.json",
        )
        self.managers.append(manager)
        os.mkdir(stem)
        client = NotebookClient(
            notebook,
            manager,
            resources={"metadata": {"path": str(folder)}},
            record_timing=False,
            extra_arguments=["--log-level=CRITICAL", f"--IPKernelApp.exec_lines={RARELY_COLLECT}"],
        )
        with open(f"{stem}.log", "w+b") as log:
            try:
                self.start(client, stem, log)
                for place, cell in enumerate(notebook.cells):
                    client.execute_cell(cell, place, client.code_cells_executed + 1)
            except RuntimeError as death:
                log.seek(0)
                last_words = log.read().decode(errors="replace").splitlines()[-1:]
                raise RuntimeError(". ".join([str(death), *last_words])) from None
            finally:
                kill(manager)
                if client.kc:
                    client.kc.stop_channels()

    def start(self, client: NotebookClient, folder: str, log: BinaryIO) -> None:
        # In a folder of its own, IPython runs none of the user's start-up files.
        env = os.environ | {IN_REPORT: "1", "IPYTHONDIR": folder, "TMPDIR": folder}
        with self.starting:
            if self.is_stopped:
                raise InterruptedError
            client.start_new_kernel(env=env, stdout=log, stderr=log)
        client.start_new_kernel_client()

    def stop(self) -> None:
        with self.starting:
            self.is_stopped = True
        for manager in self.managers:
            kill(manager)


def kill(manager: AsyncKernelManager) -> None:
    """With what its cells started, which shares its process group."""
    process = getattr(manager.provisioner, "process", None)
    if process and process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def private_kernels() -> Iterator[Kernels]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as private:
        # A socket's path holds 107 bytes, and TMPDIR may be longer. This name is always short.
        opened = os.open(private, os.O_RDONLY)
        kernels = Kernels(f"/proc/{os.getpid()}/fd/{opened}")
        try:
            yield kernels
        finally:
            kernels.stop()
            os.close(opened)


def execute_all(
    notebooks: Mapping[str, NotebookNode], folder: Path, parameters: dict[str, Any]
) -> dict[str, Executed]:
    """Run notebooks side by side, in a folder. One that fails spares the others."""
    longest_first = sorted(notebooks, key=lambda name: -plots_in(notebooks[name]))
    with private_kernels() as kernels, ThreadPool(min(usable_cores(), MOST_KERNELS)) as threads:

        def execute(name: str) -> Executed:
            notebook, problem = with_parameters(notebooks[name], parameters), ""
            try:
                kernels.execute(notebook, folder)
            except OSError:  # such as a full disk: no other notebook would fare better
                raise
            except Exception as error:
                problem = scrub(f"The notebook {name} failed. {cause_of(error)}")
            return fit_to_share(notebook), problem

        done = dict(zip(longest_first, threads.map(execute, longest_first, 1), strict=True))
    return {name: done[name] for name in notebooks}


def plots_in(notebook: NotebookNode) -> int:
    return sum(cell.source.count("plot") for cell in notebook.cells if cell.cell_type == "code")


def cause_of(error: Any) -> str:
    """A cell's error has its name and text apart from the traceback."""
    if hasattr(error, "ename"):
        return f"{error.ename}: {error.evalue}"
    return f"{type(error).__name__}: {error}"


def with_parameters(notebook: NotebookNode, parameters: dict[str, Any]) -> NotebookNode:
    """As papermill gives them, and with none of the outputs that an editor saved."""
    cells = [cell for cell in notebook.cells if "injected-parameters" not in page.tags(cell)]
    for cell in cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    lines = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    injected = nbformat.v4.new_code_cell(INJECTED + lines)
    injected.metadata.tags = ["injected-parameters"]
    places = [place for place, cell in enumerate(cells) if "parameters" in page.tags(cell)]
    cells.insert(places[0] + 1 if places else 0, injected)
    notebook.cells = cells
    return nbformat.v4.upgrade(notebook)


def fit_to_share(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata.pop("papermill", None)  # it holds paths
    for cell in notebook.cells:
        if "injected-parameters" in page.tags(cell):
            cell.source = scrub(cell.source)
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if output.output_type != "error" and output.get("name") != "stderr"
            ]
    return notebook
