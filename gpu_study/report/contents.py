"""Which notebooks, and which of their cells, a run's report is made of."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..errors import StudyError
from ..paths import project_folder
from ..reading import offered
from ..reading.summary import readings_of
from ..resources import NOTEBOOKS
from ..store.frames import Run
from ..studies import BUILT_IN
from . import page
from .parameters import with_defaults


def notebook_sources(own_axes: Iterable[str] = ()) -> dict[str, NotebookNode]:
    """The shipped notebooks, with those of ./notebooks in their place or beside them.

    What a reader tries out stays out: the cells tagged `explore`, and the parameters' values.
    """
    files = {
        path.name: path
        for folder in (NOTEBOOKS, project_folder() / "notebooks")
        for path in folder.glob("*.ipynb")
    }
    axes = {axis for study in BUILT_IN.values() for axis in study.axes} | {*own_axes}
    sources = {}
    for name, path in sorted(files.items()):
        notebook = sources[name] = read_notebook(path)
        notebook.cells = [cell for cell in notebook.cells if "explore" not in page.tags(cell)]
        for cell in notebook.cells:
            if "parameters" in page.tags(cell):
                cell.source = with_defaults(cell.source, axes)
    return sources


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, 4)
    except (OSError, ValueError, nbformat.ValidationError) as error:
        raise StudyError(f"Cannot read the notebook {path}: {error}") from None


def notebooks_for(run: Run) -> dict[str, NotebookNode]:
    """A notebook's metadata names its studies, and a cell's `study:` tag the one that it needs."""
    # A user's study that is named like a built-in one has none of the columns of that notebook.
    known = {name for name in run.axes if name not in BUILT_IN or run.definition(name)}
    chosen, covered = {}, set()
    for name, notebook in notebook_sources(chain(*run.axes.values())).items():
        studies = notebook.metadata.get("gpu_study", {}).get("studies")
        if studies is not None and (not studies or known & set(studies)):
            covered |= known & set(studies)
            notebook.cells = [cell for cell in notebook.cells if needs(cell) <= known]
            chosen[name] = notebook
    plain = {f"{name}.ipynb": plain_notebook(run, name) for name in run.axes if name not in covered}
    # A report of a user's studies alone opens with them, and not with the device.
    return chosen | plain if covered else plain | chosen


def needs(cell: NotebookNode) -> set[str]:
    return {tag.removeprefix("study:") for tag in page.tags(cell) if tag.startswith("study:")}


def plain_notebook(run: Run, name: str) -> NotebookNode:
    """For a study that has no notebook: its headline, its other readings, and its plots."""
    study = run.reader(name)
    plots = offered(f"{study.package}.plots") if study else {}
    names = {reading: key for key, reading in readings_of(run, name).items()}  # each one once
    headline, *others = (f"gs.findings.{key}(cases)" for key in names.values())
    new = nbformat.v4
    cells = [
        new.new_markdown_cell(f"# The study `{name}`"),
        new.new_code_cell("run = None", metadata={"tags": ["parameters"]}),
        new.new_code_cell(f"import gpu_study as gs\n\ncases = gs.load(run).study({name!r})"),
        new.new_code_cell(headline, metadata={"tags": ["headline"]}),
        *map(new.new_code_cell, others),
        *(new.new_code_cell(f"gs.plot.{plot}(cases)") for plot in plots or ["sweep"]),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new.new_notebook(
        cells=cells, metadata={"kernelspec": kernel, "gpu_study": {"studies": [name]}}
    )
