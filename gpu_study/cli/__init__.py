"""The `gpu-study` command. Imports wait until a command needs them, so that --help is quick."""

import signal
import sys

import click

from .. import __version__
from ..errors import StudyError
from . import check, comparing, devices, measuring, reporting
from .common import REFUSED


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


for module in (devices, measuring, reporting, check, comparing):
    for command in module.COMMANDS:
        main.add_command(command)
