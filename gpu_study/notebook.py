"""What the notebooks call to turn their parameters into a run, and to show a table."""

import ast
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from .axes import listed
from .errors import StudyError, unknown
from .measure.planning import find_studies, read_axes
from .options import OPTIONS
from .report.blocks import Table
from .store.frames import Run, load, runs


def check_parameters(known: Iterable[str]) -> None:
    """Refuse a misspelt papermill parameter, of which papermill itself only warns."""
    known, shell = list(known), get_ipython()
    for cell in shell.user_ns["In"] if shell else []:
        if cell.startswith("# Parameters\n"):  # how papermill begins the cell that it injects
            for node in ast.walk(ast.parse(cell)):
                if (
                    isinstance(node, ast.Name)
                    and type(node.ctx) is ast.Store
                    and node.id not in known
                ):
                    raise unknown("parameter", node.id, known)


def results_folder(results: object = None) -> Path:
    """The folder given, or `results` beside the notebooks' folder."""
    if results:
        return Path(str(results)).expanduser()
    return Path("../results" if Path.cwd().name == "notebooks" else "results")


def load_or_measure(*studies: object, run: Any = None, results: object = None, **named: Any) -> Run:
    """The saved run if `run` names one, narrowed to the axis values given; else a new run."""
    check_parameters(["run", "results", *named])
    if not run:
        from .measure import start

        if str(named.get("device")).strip().casefold() == "all":
            raise StudyError("A notebook reads one device. For all, use gpu-study report.")
        return start.run(*studies, results=results_folder(results), **named)
    saved = load(run if isinstance(run, Run) else str(run))
    axes = {
        name: value for name, value in named.items() if name not in OPTIONS and value is not None
    }
    return saved.narrowed(read_axes(find_studies(studies), axes)) if axes else saved


def runs_to_compare(base: object, new: object, others: Any, results: object) -> list[str]:
    """The runs named, or else the last two in the results folder."""
    named = [str(path) for path in (base, new) if path]
    named += map(str, listed(others) if isinstance(others, str) else others or [])
    found = named or list(runs(results_folder(results)).path[-2:])
    if len(found) < 2:
        raise StudyError("There must be two runs to compare: set base and new to their folders.")
    return found


def describe_device(
    run: object, device: object, env: Mapping[str, object] | None
) -> dict[str, Any]:
    """The properties of a saved run's device, or of a device of this machine."""
    if run:
        return load(str(run)).device
    from .measure.choosing import select
    from .measure.discovery import list_devices
    from .measure.variables import driver_settings

    return select(list_devices(driver_settings(env or {})), device)[0].public()


def table(frame: pd.DataFrame) -> Table:
    """Show a frame with sizes, times and numbers in readable units."""
    return Table(frame)
