"""Keeps the user's name and folders out of text that is stored and shared."""

import getpass
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path


def scrub(text: str) -> str:
    folders = {
        str(Path(__file__).parent): "gpu_study",
        sys.prefix: "<env>",
        str(Path.cwd()): ".",
        str(Path.home()): "~",
    }
    for folder in sorted(folders.keys() - {"/"}, key=len, reverse=True):
        text = text.replace(folder, folders[folder])
    names = {socket.gethostname(): "<host>"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "<user>"
    for name, stand_in in names.items():
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, text)
    return text
