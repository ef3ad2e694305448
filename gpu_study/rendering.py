"""Executes the notebooks on saved runs and joins them into one page that needs nothing else."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import nbformat
from nbformat import NotebookNode

from . import jupyter, page, store, tables
from .display import Table
from .errors import StudyError
from .findings import noise
from .frames import Run, load
from .privacy import scrub
from .resources import NOTEBOOKS
from .studies import NAMES

COMPARE = "06_compare.ipynb"


@dataclass
class Report:
    path: Path
    problems: list[str] = field(default_factory=list)


def notebook_sources() -> dict[str, NotebookNode]:
    """The shipped notebooks, with those of ./notebooks in their place or beside them."""
    files = {
        path.name: path
        for folder in (NOTEBOOKS, Path("notebooks"))
        for path in folder.glob("*.ipynb")
    }
    sources = {}
    for name, path in sorted(files.items()):
        try:
            sources[name] = nbformat.read(path, 4)
        except (OSError, ValueError, nbformat.ValidationError) as error:
            raise StudyError(f"Cannot read the notebook {path}: {error}") from None
    return sources


def notebooks_for(run: Run) -> dict[str, NotebookNode]:
    """A notebook's metadata names its studies, and a cell's `study:` tag the one that it needs."""
    chosen, covered = {}, set(NAMES)
    for name, notebook in notebook_sources().items():
        studies = notebook.metadata.get("gpu_study", {}).get("studies")
        if studies is not None and (not studies or run.axes.keys() & studies):
            covered |= set(studies)
            notebook.cells = [cell for cell in notebook.cells if needs(cell) <= run.axes.keys()]
            chosen[name] = notebook
    return chosen | {
        f"{name}.ipynb": plain_notebook(name) for name in run.axes if name not in covered
    }


def needs(cell: NotebookNode) -> set[str]:
    return {tag.removeprefix("study:") for tag in page.tags(cell) if tag.startswith("study:")}


def plain_notebook(study: str) -> NotebookNode:
    """A plot and a table, for a user's study that has no notebook."""
    new = nbformat.v4
    cells = [
        new.new_markdown_cell(f"# The study `{study}`"),
        new.new_code_cell("run = None", metadata={"tags": ["parameters"]}),
        new.new_code_cell(f"import gpu_study as gs\n\ncases = gs.load(run).study({study!r})"),
        new.new_code_cell("gs.plot.sweep(cases)"),
        new.new_code_cell("gs.notebook.table(cases.drop(columns=['run', 'device', 'study']))"),
    ]
    return new.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})


def execute_one(
    name: str, notebook: NotebookNode, folder: Path, parameters: dict[str, Any]
) -> tuple[NotebookNode, str]:
    """The executed notebook, fit to share, and what stopped it if anything did."""
    problem = ""
    with TemporaryDirectory() as drafts:
        source, target = Path(drafts, "source.ipynb"), Path(drafts, name)
        nbformat.write(notebook, source)
        try:
            jupyter.execute(source, target, folder, parameters)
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
    store.replace_file(folder / name, nbformat.writes(done))
    return done, problem


def write(
    folder: Path, notebooks: dict[str, NotebookNode], parameters: dict[str, Any], **front: Any
) -> Report:
    with ThreadPool(min(len(os.sched_getaffinity(0)), 8)) as threads:
        jobs = [(name, notebook, folder, parameters) for name, notebook in notebooks.items()]
        done = threads.starmap(execute_one, jobs, chunksize=1)
    report = Report(folder / "report.html", [problem for _, problem in done if problem])
    store.replace_file(report.path, page.html(done, **front))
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
        unmeasured=Table(tables.unmeasured(run)),
        noise=noise(run),
        disturbed=Table(tables.disturbed(run)),
        command=tables.repeat_command(run),
        versions=header["versions"],
        downloads={study: b64encode(run.csv(study).encode()).decode() for study in run.axes},
    )


def render_many(paths: list[Path], results: Path) -> Report:
    folders = [path.parent if path.is_file() else path for path in paths]
    dates = sorted(store.read_header(path)["started"][:10] for path in folders)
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
    with store.writing(results):
        results.mkdir(parents=True, exist_ok=True)
        folder = results / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S}-{kind}-{uuid4().hex[:4]}"
        folder.mkdir()
    return folder
