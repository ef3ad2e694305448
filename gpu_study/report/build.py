"""Writes a page from notebooks, and the report of one run."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

import nbformat
from nbformat import NotebookNode

from ..reading.caveats import causes_of
from ..reading.outcome import missing, unfinished
from ..reading.overview import disturbed, lacks, noise, unmeasured
from ..reading.summary import every_figure, headline
from ..store.folder import replace_file, writing
from ..store.frames import Run, load
from ..store.noise import is_disturbed
from . import page
from .blocks import Table
from .contents import notebooks_for
from .executing import execute_all
from .outputs import NARROW
from .own_code import code_blocks, withhold_code
from .repeat import repeat_command
from .text import counted


@dataclass
class Report:
    path: Path
    problems: list[str] = field(default_factory=list)


def write(
    folder: Path, notebooks: dict[str, NotebookNode], parameters: dict[str, Any], **front: Any
) -> Report:
    """Run the notebooks in a folder, and leave them there with the page that they make."""
    with writing(folder):
        TemporaryFile(dir=folder).close()  # fail before the work, not after it
    done = execute_all(notebooks, folder, parameters)
    report = Report(folder / "report.html", [problem for _, problem in done.values() if problem])
    replace_file(report.path, page.html(done.values(), **front))
    for name, (notebook, _) in done.items():
        replace_file(folder / name, nbformat.writes(without_narrow_plots(notebook)))
    return report


def without_narrow_plots(notebook: NotebookNode) -> NotebookNode:
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(NARROW, None)
    return notebook


def render(path: Path, results: Path | None = None, source: bool = False) -> Report:
    """Write a run's report into its own folder, or into a new one under `results`."""
    run = load(path)
    if not source:
        withhold_code(run)
    notebooks = notebooks_for(run)
    folder = new_folder(results, "report") if results else run.path
    tables = [every_figure(run, name) for name in run.axes]
    return write(
        folder,
        notebooks,
        {"run": os.path.join(".", os.path.relpath(run.path.resolve(), folder.resolve()))},
        title=run.device["name"],
        about=about(run),
        alerts=alerts(run),
        lacks=lacks(run),
        findings={name: headline(run, name) or "" for name in run.axes},
        figures=[table for table in tables if len(table.frame)],
        missing=Table(missing(run)),
        unmeasured=Table(unmeasured(run), fold=False),
        noise=noise(run),
        disturbed=Table(disturbed(run), "Disturbed cases"),
        command=repeat_command(run),
        own_code=list(code_blocks(run)) if source else [],
        versions=run.header["versions"],
        downloads={study: b64encode(run.csv(study).encode()).decode() for study in run.axes},
    )


def about(run: Run) -> list[str]:
    settings = run.header["settings"]
    return [
        f"{run.device['platform']}, driver {run.device['driver']}",
        run.header["started"][:10],
        run.header["label"],
        f"{settings['profile']} profile, {counted(settings['rounds'], 'round')}",
    ]


def alerts(run: Run) -> list[str]:
    """What a reader must know before the findings."""
    found = [unfinished(run)]
    if len(failures := run.failures):
        studies = ", ".join(failures.study.unique())
        found.append(f"{len(failures):,} of {counted(len(run.cases), 'case')} failed ({studies}).")
    unfit = run.cases[run.cases.noise.map(is_disturbed).astype(bool)]
    if len(unfit):
        found.append(
            f"Disturbed, with no verdict: {counted(len(unfit), 'case')} ({causes_of(unfit)})."
        )
    return list(filter(None, found))


def new_folder(results: Path, kind: str) -> Path:
    with writing(results):
        results.mkdir(parents=True, exist_ok=True)
        folder = results / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S}-{kind}-{uuid4().hex[:4]}"
        folder.mkdir()
    return folder
