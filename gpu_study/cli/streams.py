"""Standard output and error as a cluster's shell leaves them: closed, cut short, or ASCII."""

import codecs
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any


class UnreadFile(io.FileIO):
    """When the reader has gone, as `head` does, the work goes on and keeps its exit status."""

    has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.has_failed else super().write(data)
        except BrokenPipeError:
            return len(data)
        except OSError:  # said once, and not again as Python exits
            self.has_failed = True
            raise


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Also for the programs that are started meanwhile."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def as_given_or_replaced(error: Any) -> tuple[str | bytes, int]:
    """A path goes out as the bytes that it came in, whatever the encoding makes of them."""
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.replace_errors(error)


def prepare_streams() -> None:
    codecs.register_error("as given", as_given_or_replaced)
    # A closed stream's number would go to the next file opened, and drivers would print into it.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for number, name in ((1, "stdout"), (2, "stderr")):
        old = getattr(sys, name)
        if old is getattr(sys, f"__{name}__"):
            file = io.BufferedWriter(UnreadFile(number, "w", closefd=False))
            encoding = old.encoding if old else None
            setattr(sys, name, io.TextIOWrapper(file, encoding, "as given", line_buffering=True))
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
