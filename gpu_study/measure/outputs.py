"""A trial's output: one array, or a list, tuple or dict of them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def parts_of(output: Any) -> dict[Any, Any] | None:
    """Several outputs by key or place; None for a single one, such as rows of plain numbers."""
    if isinstance(output, Mapping):
        return dict(output)
    if isinstance(output, list | tuple) and not is_plain(output):
        return dict(enumerate(output))
    return None


def is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return np.isscalar(value)


def each_output(output: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    parts = parts_of(output)
    if parts is None:
        yield name, output
    for key, part in (parts or {}).items():
        yield from each_output(part, within(name, key))


def within(name: str, key: object) -> str:
    return f"{name}.{key}" if name else str(key)


def read(result: Any) -> Any:
    """What a Trial's `result` holds now, in the same form, with every output on the host."""
    # A single output is looked at where it arrives: a gigabyte is checked in every round.
    return result.peek() if callable(result) and hasattr(result, "peek") else fetched(result)


def fetched(result: Any) -> Any:
    if result is None:
        raise TypeError("Trial's result function returned nothing. It must return the output.")
    if callable(result):
        return fetched(result())
    parts = parts_of(result)
    if parts is None:  # a pyopencl or CuPy array has `get`
        return result.get() if hasattr(result, "get") and not hasattr(result, "index") else result
    outputs = {key: fetched(part) for key, part in parts.items()}
    if isinstance(result, Mapping):
        return outputs
    if isinstance(result, list):
        return list(outputs.values())
    return getattr(result, "_make", tuple)(outputs.values())  # a named tuple stays one
