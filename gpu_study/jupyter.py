"""Kernels and JupyterLab that always run in this environment, whatever else is registered."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from .errors import StudyError
from .resources import copy_notebooks


class OwnKernel(KernelSpecManager):
    """With no folders to search, `python3` is the interpreter that is running now."""

    def _kernel_dirs_default(self) -> list[str]:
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


def open_lab(options: Iterable[str]) -> None:
    from importlib.util import find_spec

    if not find_spec("jupyterlab"):
        raise StudyError(
            "JupyterLab is not installed here. Install it with: pip install jupyterlab"
        )
    if not Path("notebooks").is_dir():
        copy_notebooks(Path("notebooks"))
    settings = [
        "--ip=127.0.0.1",
        f"--ServerApp.kernel_spec_manager_class={__name__}.{OwnKernel.__name__}",
        "--LabApp.default_url=/lab/tree/notebooks",
        *["--allow-root"] * (os.geteuid() == 0),
    ]
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *settings, *options])
