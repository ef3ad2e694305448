"""How a run stores an axis value: as it is, or as text where JSON has no such thing."""

import ast
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

from .errors import StudyError

Scalar = str | int | float
OPEN_KINDS = {"number", "tuple", "dtype"}  # of these, a run may ask for more than the defaults


def kind_of(value: object) -> str:
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return "dtype"
    kinds = {
        "other": Enum,
        "bool": bool | np.bool_,
        "number": Real,
        "text": str,
        "tuple": tuple | list,
    }
    return next((name for name, kind in kinds.items() if isinstance(value, kind)), "other")  # type: ignore[arg-type]


def stored_form(value: Any) -> Scalar:
    kind = kind_of(value)
    if kind == "dtype":
        dtype = np.dtype(value)  # a vector type of pyopencl's is a struct of lanes
        lanes = [name for name in dtype.names or () if name[0] == "s" and len(name) < 4]
        return f"{dtype['s0']}x{len(lanes)}" if "s0" in lanes else str(dtype)
    if kind == "tuple":
        return repr(as_literal(value))
    if kind != "other":
        plain = value.item() if isinstance(value, np.generic) else value
        is_json = isinstance(plain, str | int) or (
            isinstance(plain, float) and math.isfinite(plain)
        )
        return plain if is_json else str(plain)
    text = value.name if isinstance(value, Enum) else getattr(value, "__name__", repr(value))
    if " at 0x" in text or text == "<lambda>":
        raise StudyError(f"The axis value {text} has no name that a run could store. Use text.")
    return text


def as_literal(value: Any) -> object:
    if kind_of(value) == "tuple":
        return tuple(map(as_literal, value))
    return value if value is None else stored_form(value)


def from_text(text: str, kinds: set[str], like: Iterable[object]) -> object:
    """The number, tuple or dtype that the text stands for; else the text."""
    with suppress(ValueError, SyntaxError, TypeError):
        literal = ast.literal_eval(text.strip())
        is_list = kind_of(literal) == "tuple" and len(split_at(",", text)) > 1 and "(" in text
        if kind_of(literal) in kinds and not is_list:
            return literal
    # Not a bare `float` or `int`, which OpenCL takes for 32 bits and numpy for 64.
    if "dtype" in kinds and re.fullmatch(r"[a-z]+\d+|bool", text.strip().lower()):
        with suppress(TypeError, ValueError, SyntaxError):
            dtype = np.dtype(text.strip().lower())
            return dtype if any(isinstance(one, np.dtype) for one in like) else dtype.type
    return text


def is_same(made: Any, given: Any) -> bool:
    """Whether a value that was made again from its stored form can stand for the one given."""
    if type(given) in (tuple, list):
        return isinstance(made, tuple) and all(map(is_same, made, given))
    if kind_of(given) == "dtype":
        return kind_of(made) == "dtype" and np.dtype(made) == np.dtype(given)
    return kind_of(made) == kind_of(given) != "tuple" and made == given


def split_at(separators: str, text: str) -> list[str]:
    """Not inside brackets, so that `(8, 8), (16, 4)` is two values."""
    parts = re.findall(rf"(?:\((?:[^()]|\([^()]*\))*\)|[^{separators}])+", text)
    return [part.strip().strip("'\"") for part in parts if part.strip()]
