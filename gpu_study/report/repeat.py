"""The command that repeats a run."""

import shlex

from ..options import ROUNDS
from ..store.frames import Run
from ..studies import NAMES


def repeat_command(run: Run) -> str:
    """What measures the same again on a machine with this device."""
    settings, device = run.header["settings"], run.device
    which = device["platform"] if device["type"] == "cpu" else device["name"]
    axes = {
        f"{study}.{axis}": values
        for study, chosen in settings["axes"].items()
        for axis, values in chosen.items()
    }
    options = {"device": which, "profile": settings["profile"]}
    if settings["rounds"] != ROUNDS.get(settings["profile"]):
        options["rounds"] = settings["rounds"]
    if not all(map(run.definition, run.axes)):
        studies = [repr(name) if run.definition(name) else name for name in run.axes]
        named = options | {"axes": axes, "env": run.header["env"]}
        keywords = [f"{name}={value!r}" for name, value in named.items() if value]
        return f"gs.run({', '.join(studies + keywords)})"
    words = ["gpu-study", "report"]
    if list(run.axes) != NAMES:
        options["studies"] = ",".join(run.axes)
    words += [word for name, value in options.items() for word in (f"--{name}", str(value))]
    words += [
        word
        for axis, values in axes.items()
        for word in ("-a", f"{axis}={';'.join(map(str, values))}")
    ]
    words += [word for pair in run.header["env"].items() for word in ("-e", "=".join(pair))]
    return shlex.join(words)
