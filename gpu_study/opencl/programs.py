"""Builds OpenCL C from text or from a file, with its headers written in."""

import re
import warnings
from functools import lru_cache
from pathlib import Path

import pyopencl as cl

from ..resources import KERNELS

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]+"([^"]+)".*$', re.MULTILINE)
DEEPEST_INCLUDE = 16


def build(context: cl.Context, source: str | Path, /, **defines: object) -> cl.Program:
    """Build source text, or a `.cl` file from the working folder or the package's kernels."""
    if isinstance(source, Path) or source.endswith(".cl"):
        text = file_text(find(source, Path.cwd(), KERNELS))
    else:
        text = with_headers(source, "source", Path.cwd())
    macros = "".join(
        f"#define {name} {int(value) if isinstance(value, bool) else value}\n"
        for name, value in defines.items()
    )
    return compiled(context, macros + text)


def find(name: str | Path, *folders: Path) -> Path:
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise FileNotFoundError(f"no kernel file {name}")


def file_text(path: Path, depth: int = 0) -> str:
    return with_headers(path.read_text("utf-8-sig", "replace"), path.name, path.parent, depth)


def with_headers(text: str, name: str, folder: Path, depth: int = 0) -> str:
    """Drivers' -I breaks on spaces, and their caches can miss an edited header: so, one text."""
    if depth > DEEPEST_INCLUDE:
        raise RecursionError(f"{name} includes itself")

    def header(match: re.Match[str]) -> str:
        next_line = text.count("\n", 0, match.end()) + 2
        body = file_text(find(match[1], folder, KERNELS), depth + 1)
        return f'{body}\n#line {next_line} "{name}"'

    return f'#line 1 "{name}"\n' + INCLUDE.sub(header, text)


@lru_cache(maxsize=256)
def compiled(context: cl.Context, text: str) -> cl.Program:
    # Without an option, a compiler stays at OpenCL C 1.2, which has no pipes or sub-groups.
    major = context.devices[0].version.split()[1][0]
    options = [f"-cl-std=CL{major}.0"] if major > "1" else []
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        # pyopencl's own binary cache fails on Intel's runtime, and drivers have theirs.
        return cl.Program(context, text).build(options, cache_dir=False)
