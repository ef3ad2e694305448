"""Checked measurements of kernel submission, pipes and real workloads on OpenCL devices."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use: `--help` stays quick, and a saved run opens without OpenCL.
HOMES = {
    "compare": "comparison",
    "devices": "discovery",
    "Launch": "opencl.launching",
    "launch": "opencl.launching",
    "load": "frames",
    "Pipe": "opencl.pipe",
    "Run": "frames",
    "run": "runner",
    "runs": "frames",
    "side_by_side": "comparison",
    "Skip": "errors",
    "study": "definition",
    "StudyError": "errors",
    "submit": "opencl.patterns",
    "Trial": "definition",
}
MODULES = ("findings", "notebook", "plot")
__all__ = [*HOMES, *MODULES]  # noqa: PLE0604


def __getattr__(name: str) -> Any:
    if name in MODULES:
        return import_module(f".{name}", __name__)
    if name in HOMES:
        return getattr(import_module(f".{HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
