"""Relative paths, which mean the same in JupyterLab, under papermill and in the shell."""

import os
from pathlib import Path

LAB_FOLDER = "GPU_STUDY_LAB_FOLDER"  # where `gpu-study lab` was started; set for its kernels


def project_folder() -> Path:
    """Where relative paths start. JupyterLab starts a kernel in its notebook's folder instead."""
    here = Path.cwd()
    if LAB_FOLDER in os.environ and here.is_relative_to(os.environ[LAB_FOLDER]):
        return Path(os.path.relpath(os.environ[LAB_FOLDER]))
    return Path(".." if here.name == "notebooks" else ".")


def located(typed: object) -> Path:
    """A path from the project's folder, unless it starts with a dot or exists only from here."""
    text = str(typed)
    path = Path(text).expanduser()
    if path.is_absolute() or text.partition("/")[0] in (".", ".."):
        return path
    in_project = project_folder() / path
    return path if os.path.exists(path) and not os.path.exists(in_project) else in_project


def results_folder(results: object = None) -> Path:
    """The folder given, or the project's `results`."""
    return located(results) if results else project_folder() / "results"


def as_typed(path: Path) -> str:
    """What to type for a path, in any interface."""
    project, whole = project_folder().resolve(), path.resolve()
    return str(whole.relative_to(project) if whole.is_relative_to(project) else whole)
