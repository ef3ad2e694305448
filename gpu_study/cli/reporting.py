"""`gpu-study report`, and the commands for notebooks."""

import sys
from pathlib import Path
from typing import Any

import click

from ..errors import StudyError
from .common import FAILED, FINE, PATH, run_options
from .measuring import measure, status_of


@click.command()
@click.argument("runs", nargs=-1, type=PATH)
@click.option("--studies", help="The studies to measure, separated by commas.")
@run_options
def report(runs: tuple[Path, ...], **given: Any) -> None:
    """Write report.html for saved runs, or measure first if none is given."""
    from ..store.frames import load

    named = [name for name, value in given.items() if value and name != "results"]
    if runs and named:
        raise StudyError(f"--{named[0]} is for measuring, and a saved run is only rendered.")
    paths = list(runs) or [one.path for one in measure(**given)]

    from ..report import build

    results = Path(given["results"]).expanduser() if given["results"] else None
    if len(runs) > 1:
        pages = [build.render_many(paths, results or Path("results"))]
        status = FINE
    else:
        pages = [build.render(path, results if runs else None) for path in paths]
        if len(paths) > 1:
            pages.append(build.render_many(paths, paths[0].parent))
        status = status_of([load(path) for path in paths])
    for page in pages:
        for problem in page.problems:
            click.echo(problem, err=True)
        click.echo(page.path)
    sys.exit(status or (FAILED if any(page.problems for page in pages) else FINE))


@click.command()
@click.argument("folder", type=PATH, default="notebooks")
def notebooks(folder: Path) -> None:
    """Copy the notebooks out for editing. A report uses those in ./notebooks."""
    from ..resources import copy_notebooks

    for line in copy_notebooks(folder):
        click.echo(line)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("jupyter_options", nargs=-1)
def lab(jupyter_options: tuple[str, ...]) -> None:
    """Open ./notebooks in JupyterLab, on this environment's kernel."""
    from ..report.lab import open_lab

    open_lab(jupyter_options)


COMMANDS = [report, notebooks, lab]
