"""Folders for drivers to work in, where the usual ones are read-only, full or otherwise unfit."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import StudyError

LEAST_ROOM = 2**25  # for a run's compiled kernels


def writable_folders() -> dict[str, str]:
    """PoCL lists no device without a cache to write to, and compilers need room in TMPDIR."""
    folders = {}
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not can_hold_code(caches) or not can_hold_code(os.path.join(caches, "pocl")):
        folders["XDG_CACHE_HOME"] = spare_folder()
    if (chosen := os.environ.get("POCL_CACHE_DIR")) and not can_hold_code(chosen):
        folders["POCL_CACHE_DIR"] = spare_folder()
    if not can_write(os.environ.get("TMPDIR") or "/tmp"):
        folders["TMPDIR"] = spare_folder()
    return folders


def nearest_existing(folder: str) -> str:
    folder = os.path.normpath(folder)
    while folder != os.curdir and not os.path.lexists(folder):
        folder = os.path.dirname(folder) or os.curdir
    return folder


def can_write(folder: str) -> bool:
    """Tried for real, since permissions tell nothing of a quota."""
    folder = nearest_existing(folder)
    with suppress(OSError), tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        return file.write(bytes(2**16)) == 2**16 and shutil.disk_usage(folder).free > LEAST_ROOM
    return False


def can_hold_code(folder: str) -> bool:
    return can_write(folder) and not os.statvfs(nearest_existing(folder)).f_flag & os.ST_NOEXEC


@cache
def spare_folder() -> str:
    usual = (os.environ.get("TMPDIR", "/tmp"), "/tmp", "/var/tmp", "/dev/shm")
    places = [place for place in usual if os.path.isdir(place) and can_write(place)]
    if not places:
        raise StudyError("No temporary folder can be written to. Set TMPDIR to one that has room.")
    best = max(places, key=lambda place: (can_hold_code(place), " " not in os.path.realpath(place)))
    folder = tempfile.mkdtemp(prefix="gpu-study-", dir=best)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def twin_elsewhere(library: Path) -> Path:
    """The library as a file in the spare folder, with links to all that lies beside it."""
    twin = Path(tempfile.mkdtemp(dir=spare_folder()), library.name)
    try:
        os.link(library, twin)
    except OSError:  # another file system, or another user's file
        shutil.copy(library, twin)
    for other in set(library.parent.iterdir()) - {library}:
        twin.with_name(other.name).symlink_to(other)
    return twin
