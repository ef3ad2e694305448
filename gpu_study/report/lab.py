"""Starts JupyterLab on this environment's kernel."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ..errors import StudyError
from ..resources import copy_notebooks
from .executing import OwnKernel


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
        f"--ServerApp.kernel_spec_manager_class={OwnKernel.__module__}.{OwnKernel.__name__}",
        "--LabApp.default_url=/lab/tree/notebooks",
        *["--allow-root"] * (os.geteuid() == 0),
    ]
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *settings, *options])
