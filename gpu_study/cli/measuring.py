"""`gpu-study run`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from .common import FAILED, FINE, REFUSED, run_options

if TYPE_CHECKING:
    from ..store.frames import Run


def measure(**given: Any) -> list["Run"]:
    from ..measure import start
    from ..measure.params_file import merged

    options = merged(**given)
    measured = start.run(options.pop("studies", None) or (), **options)
    runs = measured if isinstance(measured, list) else [measured]
    for one in runs:
        click.echo(repr(one))
        for case in one.failures.head(20).to_dict("records"):
            where = " ".join(f"{axis}={case[axis]}" for axis in one.axes[case["study"]])
            click.echo(f"{case['status']}: {case['study']} {where}: {case['detail']}", err=True)
    return runs


def status_of(runs: list["Run"]) -> int:
    if any(len(one.failures) for one in runs):
        return FAILED
    if any((one.cases.status == "ok").any() for one in runs):
        return FINE
    reasons = "; ".join(dict.fromkeys(detail for one in runs for detail in one.cases.detail))
    click.echo(f"Nothing could be measured: {reasons or 'the run is empty'}.", err=True)
    return REFUSED


@click.command()
@click.argument("studies", nargs=-1)
@run_options
def run(**given: Any) -> None:
    """Measure studies (all, if none is named) and store the run."""
    runs = measure(**given)
    status = status_of(runs)
    for one in runs:
        click.echo(one.path)
    sys.exit(status)


COMMANDS = [run]
