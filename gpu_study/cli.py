"""The `gpu-study` command. Imports wait until a command needs them, so that --help is quick."""

import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import __version__
from .defaults import THRESHOLD, TIMEOUT
from .errors import StudyError

if TYPE_CHECKING:
    from .frames import Run

FINE, FAILED, REFUSED = 0, 1, 2
CHECK_ROUNDS, CHECK_SECONDS, CHECK_MAX_N = 31, 5.0, 1024
PATH = click.Path(path_type=Path)

device_option = click.option("--device", help="Part of a name, an index, gpu, cpu or all.")
env_option = click.option(
    "-e", "--env", multiple=True, metavar="NAME=VALUE", help="A driver variable."
)
RUN_OPTIONS = [
    device_option,
    click.option("--profile", help="quick, default or full."),
    click.option("-a", "--axis", multiple=True, metavar="AXIS=V1,V2", help="Values of an axis."),
    env_option,
    click.option("--params", type=PATH, help="A YAML file of options and axes."),
    click.option("--results", type=PATH, help="Where runs are kept.  [default: results]"),
    click.option("--label", help="Stands for this machine, in place of its host name."),
    click.option("--rounds", metavar="N", help="How often each case is measured."),
    click.option(
        "--timeout", metavar="SECONDS", help=f"For one round of one case.  [default: {TIMEOUT:g}]"
    ),
    click.option(
        "--resume", type=PATH, metavar="RUN", help="Finish this run, with its own settings."
    ),
]


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(RUN_OPTIONS):
        command = option(command)
    return command


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        stopped_by: list[int] = [signal.SIGINT]

        def terminate(*_: object) -> None:
            stopped_by[0] = signal.SIGTERM
            raise KeyboardInterrupt

        signal.signal(signal.SIGTERM, terminate)
        try:
            super().invoke(ctx)
        except (StudyError, KeyboardInterrupt) as stop:
            click.echo(
                " ".join([str(stop) or "Stopped.", *getattr(stop, "__notes__", [])]), err=True
            )
            sys.exit(REFUSED if isinstance(stop, StudyError) else 128 + stopped_by[0])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gpu-study")
def main() -> None:
    """Measure kernel submission, pipes, vector add and matrix multiply on OpenCL devices.

    Exit status: 0 fine; 1 a case or verdict failed, or something got slower; 2 bad input, no
    device, or nothing could be measured.
    """


@main.command()
@click.option("--json", "as_json", is_flag=True, help="Print every property as JSON.")
@env_option
def devices(as_json: bool, env: tuple[str, ...]) -> None:
    """List the OpenCL devices, the default one first."""
    from .discovery import list_devices
    from .drivers import driver_settings
    from .options import pairs

    found = list_devices(driver_settings(pairs(env, "-e NAME=VALUE")))
    if as_json:
        click.echo(
            json.dumps([{"index": n, **info.public()} for n, info in enumerate(found)], indent=1)
        )
        return
    for index, info in enumerate(found):
        features = ("native_pipes", "sub_groups", "out_of_order", "command_buffers", "fp64")
        has = ", ".join(name.replace("_", " ") for name in features if getattr(info, name))
        lines = [
            f"{info.platform}, driver {info.driver}, OpenCL {info.opencl}",
            f"{info.type}, {info.clock_mhz} MHz, {info.memory / 2**30:.1f} GiB {info.pci}".strip(),
            f"has: {has or 'none of the optional features'}",
            *info.tree,
        ]
        click.echo("\n   ".join([f"{index}  {info.name}", *lines]))


def measure(**given: Any) -> list["Run"]:
    from . import runner
    from .options import merged

    options = merged(**given)
    measured = runner.run(options.pop("studies", None) or (), **options)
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


@main.command()
@click.argument("studies", nargs=-1)
@run_options
def run(**given: Any) -> None:
    """Measure studies (all, if none is named) and store the run."""
    runs = measure(**given)
    status = status_of(runs)
    for one in runs:
        click.echo(one.path)
    sys.exit(status)


@main.command()
@click.argument("runs", nargs=-1, type=PATH)
@click.option("--studies", help="The studies to measure, separated by commas.")
@run_options
def report(runs: tuple[Path, ...], **given: Any) -> None:
    """Write report.html for saved runs, or measure first if none is given."""
    from .frames import load

    named = [name for name, value in given.items() if value and name != "results"]
    if runs and named:
        raise StudyError(f"--{named[0]} is for measuring, and a saved run is only rendered.")
    paths = list(runs) or [one.path for one in measure(**given)]

    from . import rendering

    if len(runs) > 1:
        pages = [rendering.render_many(paths, given["results"] or Path("results"))]
        status = FINE
    else:
        pages = [rendering.render(path, given["results"] if runs else None) for path in paths]
        if len(paths) > 1:
            pages.append(rendering.render_many(paths, paths[0].parent))
        status = status_of([load(path) for path in paths])
    for page in pages:
        for problem in page.problems:
            click.echo(problem, err=True)
        click.echo(page.path)
    sys.exit(status or (FAILED if any(page.problems for page in pages) else FINE))


@main.command()
@click.argument("pattern")
@click.option("-n", default="4", show_default=True, help="How many kernels.")
@click.option("--group-size", default="1", show_default=True)
@device_option
@env_option
def check(pattern: str, n: str, group_size: str, device: str | None, env: tuple[str, ...]) -> None:
    """Say whether a pattern runs N kernels at once. Exits 0 only for `concurrent`."""
    from tempfile import TemporaryDirectory

    from .axes import Count
    from .options import pairs
    from .runner import plan_sweeps

    axes = {"pattern": pattern, "n": Count(CHECK_MAX_N).one("n", n), "group_size": group_size}
    variables = pairs(env, "-e NAME=VALUE")
    statuses = []
    for sweep in plan_sweeps("submission", axes, device, None, CHECK_ROUNDS, 8, variables, False):
        with TemporaryDirectory() as results:
            cases = sweep.start(Path(results), "check", CHECK_SECONDS).rows["submission"]
        for case in cases:
            click.echo(
                f"{case['pattern']}, N = {case['n']}, on {sweep.info.name} ({sweep.info.platform})"
            )
            if case["status"] != "ok":
                click.echo(f"{case['status']}: {case['detail']}")
                statuses.append(REFUSED if case["status"] == "skipped" else FAILED)
                continue
            click.echo(
                f"t1       {case['kernel_seconds'] * 1e3:.3f} ms\n"
                f"tN       {case['seconds'] * 1e3:.3f} ms\n"
                "speedup  {speedup:.2f}x ({speedup_low:.2f} to {speedup_high:.2f}), "
                "fused {speedup_limit:.2f}x, {in_flight} in flight\n"
                "verdict  {verdict}".format_map(case)
            )
            statuses.append(FINE if case["verdict"] == "concurrent" else FAILED)
    sys.exit(max(statuses))


@main.command()
@click.argument("base", type=PATH)
@click.argument("new", type=PATH)
@click.option(
    "--threshold", default=THRESHOLD, show_default=True, help="The least change to count."
)
def compare(base: Path, new: Path, threshold: str) -> None:
    """Compare two runs. Exits 1 if a case got slower or broke."""
    from . import comparison
    from .frames import load
    from .tables import changed_cases

    runs = load(base), load(new)
    table = comparison.compare(*runs, threshold)
    for frame in (comparison.differences(*runs), changed_cases(table)):
        if len(frame):
            click.echo(frame.to_string(index="base" in frame) + "\n")
    click.echo(", ".join(f"{count} {name}" for name, count in table.verdict.value_counts().items()))
    if table.verdict.isin(["slower", "broke"]).any():
        sys.exit(FAILED)
    if table.ratio.isna().all():
        raise StudyError("The two runs have no measured case in common.")
    shared = table[table.ratio.notna()]
    if ((shared.verdict == "unclear") & (shared.detail != "")).all():
        raise StudyError(f"No case could be judged: {shared.detail.iloc[0]}.")


@main.command()
@click.argument("folder", type=PATH, default="notebooks")
def notebooks(folder: Path) -> None:
    """Copy the notebooks out for editing. A report uses those in ./notebooks."""
    from .resources import copy_notebooks

    for line in copy_notebooks(folder):
        click.echo(line)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("jupyter_options", nargs=-1)
def lab(jupyter_options: tuple[str, ...]) -> None:
    """Open ./notebooks in JupyterLab, on this environment's kernel."""
    from .jupyter import open_lab

    open_lab(jupyter_options)
