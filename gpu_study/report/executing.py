"""Runs a report's notebooks, and makes them fit to share."""

from collections.abc import Mapping
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from ..host import available_memory, usable_cores
from ..store.privacy import scrub
from . import page
from .kernels import kernels_in
from .parameters import INJECTED

MOST_KERNELS = 8
KERNEL_BYTES = 2**28

Executed = tuple[NotebookNode, str]  # fit to share, and what stopped it if anything did


def execute_all(
    notebooks: Mapping[str, NotebookNode], folder: Path, parameters: dict[str, Any]
) -> dict[str, Executed]:
    """Run notebooks side by side, in a folder. One that fails spares the others."""
    longest_first = sorted(notebooks, key=lambda name: -plots_in(notebooks[name]))
    at_once = min(usable_cores(), MOST_KERNELS, max(available_memory() // KERNEL_BYTES, 1))
    with kernels_in(folder) as kernels, ThreadPool(at_once) as threads:

        def execute(name: str) -> Executed:
            notebook, problem = with_parameters(notebooks[name], parameters), ""
            try:
                kernels.execute(notebook)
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
