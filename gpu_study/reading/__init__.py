"""Sentences, tables and plots that belong to no single study, and how all of them are found."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any

from ..studies import BUILT_IN, KINDS


def offered(module: str) -> dict[str, Any]:
    """What a module lists in its `__all__`; nothing, if there is no such module."""
    found = import_module(module) if find_spec(module) else None
    return {name: getattr(found, name) for name in getattr(found, "__all__", [])}


def offered_by_all(plots: bool) -> dict[str, Any]:
    """The plots, or else the readings, of every study and of the modules in this folder."""
    studies = (*BUILT_IN.values(), *KINDS.values())
    modules = [f"{study.package}.{'plots' if plots else 'reading'}" for study in studies]
    for module in iter_modules(__path__, f"{__name__}."):
        if module.name.endswith("_plots") == plots:
            modules.append(module.name)
    return {name: thing for module in modules for name, thing in offered(module).items()}
