"""Runs a notebook in this environment, whatever other kernels are registered."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode
from traitlets import default

from ..store.folder import replace_file
from ..store.privacy import scrub
from . import page
from .parameters import IN_REPORT


class OwnKernel(KernelSpecManager):
    """With no folders to search, `python3` is the interpreter that is running now."""

    @default("kernel_dirs")
    def no_folders(self) -> list[str]:
        return []


def execute(source: Path, target: Path, folder: Path, parameters: dict[str, Any]) -> None:
    """Run a notebook in a folder, and save it as `target` even if a cell fails."""
    import papermill

    with TemporaryDirectory() as private:

        class Manager(AsyncKernelManager):
            def __init__(self, **given: Any) -> None:
                # Sockets in a private folder: a TCP port would be open to every user of the node.
                where = {"ip": f"{private}/kernel", "connection_file": f"{private}/kernel.json"}
                super().__init__(kernel_spec_manager=OwnKernel(), transport="ipc", **where, **given)

            async def start_kernel(self, **given: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**given, env=os.environ | {IN_REPORT: "1"})

        papermill.execute_notebook(
            str(source),
            str(target),
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            kernel_manager_class=Manager,
            resources={"metadata": {"path": str(folder)}},
            # A private folder, so that none of the user's start-up files run.
            extra_arguments=[f"--ipython-dir={private}", "--log-level=CRITICAL"],
        )


def execute_one(
    name: str, notebook: NotebookNode, folder: Path, parameters: dict[str, Any]
) -> tuple[NotebookNode, str]:
    """The executed notebook, fit to share, and what stopped it if anything did."""
    problem = ""
    with TemporaryDirectory() as drafts:
        source, target = Path(drafts, "source.ipynb"), Path(drafts, name)
        nbformat.write(notebook, source)
        try:
            execute(source, target, folder, parameters)
        except Exception as error:  # the rest of the report is still worth having
            cause = f"{error.ename}: {error.evalue}" if hasattr(error, "ename") else repr(error)  # type: ignore[attr-defined]
            problem = scrub(f"The notebook {name} failed. {cause}")
        done = nbformat.read(target if target.exists() else source, 4)
    done.metadata.pop("papermill", None)  # it holds paths
    done.cells = [cell for cell in done.cells if "papermill-error-cell-tag" not in page.tags(cell)]
    for cell in done.cells:
        if "injected-parameters" in page.tags(cell):
            cell.source = scrub(cell.source)
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if output.output_type != "error" and output.get("name") != "stderr"
            ]
    if not problem and any(
        cell.source and cell.get("execution_count", 0) is None for cell in done.cells
    ):
        problem = f"The notebook {name} stopped before its last cell."
    replace_file(folder / name, nbformat.writes(done))
    return done, problem
