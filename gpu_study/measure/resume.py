"""Finishes a stopped run, under the conditions that it began in."""

from pathlib import Path

from ..axes import listed
from ..errors import StudyError
from ..store.frames import Run
from .discovery import list_devices
from .lock import taking_turns
from .planning import find_studies
from .sweep import Sweep, stored_env
from .variables import driver_settings


def resume_run(folder: Path, own_studies: tuple[object, ...], progress: bool) -> Run:
    stored = Run(folder)
    header = stored.header
    own = {study.name: study for study in find_studies(own_studies)} if listed(own_studies) else {}
    if missing := {name for name in stored.axes.keys() - own if not stored.definition(name)}:
        name = min(missing)
        raise StudyError(f"{name} is a study of your own: use gs.run({name}, resume=...).")
    if extra := own.keys() - header["studies"].keys():
        raise StudyError(f"{min(extra)} is not part of the run in {folder}.")
    env = driver_settings(header["env"])
    then = header["device"]
    same = [
        info
        for info in list_devices(env)
        if all(getattr(info, key) == then[key] for key in SAME_DEVICE)
    ]
    if not same:
        raise StudyError(
            f"This run is of {then['name']} ({then['platform']}, driver {then['driver']}), and "
            "this machine has no such device with that driver. Start a new run."
        )
    if added := stored_env(env, same[0]).keys() - header["env"].keys():
        raise StudyError(f"{min(added)} was not set when this run began. Unset it to resume.")
    studies = find_studies(own.get(name, name) for name in header["studies"])
    with taking_turns(same[0]):
        return Sweep(same[0], studies, header["settings"], env, progress).finish(folder)


SAME_DEVICE = ("name", "platform", "driver", "position", "pci", "compute_units")
