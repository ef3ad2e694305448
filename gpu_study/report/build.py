"""Writes the report of one run, or of several."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any
from uuid import uuid4

from nbformat import NotebookNode

from ..reading.overview import disturbed, noise, unmeasured
from ..store.folder import read_header, replace_file, writing
from ..store.frames import load
from . import page
from .blocks import Table
from .contents import notebook_sources, notebooks_for
from .executing import execute_one
from .repeat import repeat_command

COMPARE = "06_compare.ipynb"


@dataclass
class Report:
    path: Path
    problems: list[str] = field(default_factory=list)


def write(
    folder: Path, notebooks: dict[str, NotebookNode], parameters: dict[str, Any], **front: Any
) -> Report:
    with ThreadPool(min(len(os.sched_getaffinity(0)), 8)) as threads:
        jobs = [(name, notebook, folder, parameters) for name, notebook in notebooks.items()]
        done = threads.starmap(execute_one, jobs, chunksize=1)
    report = Report(folder / "report.html", [problem for _, problem in done if problem])
    replace_file(report.path, page.html(done, **front))
    return report


def render(path: Path, results: Path | None = None) -> Report:
    """Write a run's report into its own folder, or into a new one under `results`."""
    run = load(path)
    folder = new_folder(results, "report") if results else run.path
    device, header = run.device, run.header
    about = [
        f"{device['platform']}, driver {device['driver']}",
        header["started"][:10],
        header["label"],
        f"{header['settings']['profile']} profile, {header['settings']['rounds']} rounds",
    ]
    alerts = [f"{len(run.failures)} of {len(run.cases)} cases failed."] if len(run.failures) else []
    alerts += [] if run.complete else ["This run is unfinished: cases or rounds are missing."]
    return write(
        folder,
        notebooks_for(run),
        {"run": os.path.relpath(run.path.resolve(), folder.resolve())},
        title=device["name"],
        about=about,
        alerts=alerts,
        unmeasured=Table(unmeasured(run)),
        noise=noise(run),
        disturbed=Table(disturbed(run)),
        command=repeat_command(run),
        versions=header["versions"],
        downloads={study: b64encode(run.csv(study).encode()).decode() for study in run.axes},
    )


def render_many(paths: list[Path], results: Path) -> Report:
    folders = [path.parent if path.is_file() else path for path in paths]
    dates = sorted(read_header(path)["started"][:10] for path in folders)
    folder = new_folder(results, "comparison")
    runs = [os.path.relpath(path.resolve(), folder.resolve()) for path in folders]
    return write(
        folder,
        {COMPARE: notebook_sources()[COMPARE]},
        {"runs": runs},
        title=f"{len(paths)} runs side by side",
        about=[" to ".join(dict.fromkeys([dates[0], dates[-1]]))],
    )


def new_folder(results: Path, kind: str) -> Path:
    with writing(results):
        results.mkdir(parents=True, exist_ok=True)
        folder = results / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S}-{kind}-{uuid4().hex[:4]}"
        folder.mkdir()
    return folder
