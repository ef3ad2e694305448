"""`gpu-study devices`."""

import json

import click

from .common import env_option


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print every property as JSON.")
@env_option
def devices(as_json: bool, env: tuple[str, ...]) -> None:
    """List the OpenCL devices, the default one first."""
    from ..measure.discovery import list_devices
    from ..measure.params_file import pairs
    from ..measure.variables import driver_settings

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


COMMANDS = [devices]
