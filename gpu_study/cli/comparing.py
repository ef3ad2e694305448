"""`gpu-study compare`."""

import sys
from pathlib import Path

import click

from ..errors import StudyError
from ..options import THRESHOLD
from .common import FAILED, PATH


@click.command()
@click.argument("base", type=PATH)
@click.argument("new", type=PATH)
@click.option(
    "--threshold", default=THRESHOLD, show_default=True, help="The least change to count."
)
def compare(base: Path, new: Path, threshold: str) -> None:
    """Compare two runs. Exits 1 if a case got slower or broke."""
    from ..reading.comparison import changed_cases
    from ..store import comparison
    from ..store.frames import load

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


COMMANDS = [compare]
