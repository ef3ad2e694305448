"""The built-in studies, a folder each."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..definition import Study

NAMES = [
    "submission",
    "latency",
    "overlap",
    "pipes",
    "streaming",
    "vadd",
    "gemm",
    "peak",
]
BUILT_IN: dict[str, Study] = {name: import_module(f".{name}", __name__).STUDY for name in NAMES}
