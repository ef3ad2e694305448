"""`gpu-study check`: the submission study's verdict on one pattern, as an exit status."""

import sys
from pathlib import Path
from typing import Any

import click

from .common import FAILED, FINE, REFUSED, device_option, env_option

CHECK_ROUNDS, CHECK_SECONDS, CHECK_MAX_N = 31, 5.0, 1024


@click.command()
@click.argument("pattern")
@click.option("-n", default="4", show_default=True, help="How many kernels.")
@click.option("--group-size", default="1", show_default=True)
@device_option
@env_option
def check(pattern: str, n: str, group_size: str, device: str | None, env: tuple[str, ...]) -> None:
    """Say whether a pattern runs N kernels at once. Exits 0 only for `concurrent`."""
    from tempfile import TemporaryDirectory

    from ..axes import Count
    from ..measure.params_file import pairs
    from ..measure.start import plan_sweeps
    from ..studies.submission import STUDY

    axes = {"pattern": pattern, "n": Count(CHECK_MAX_N).one("n", n), "group_size": group_size}
    variables = pairs(env, "-e NAME=VALUE")
    statuses = []
    options: dict[str, Any] = {"axes": axes, "device": device, "env": variables}
    options |= {"rounds": CHECK_ROUNDS, "timeout": 8, "progress": False}
    for sweep in plan_sweeps([STUDY], options):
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


COMMANDS = [check]
