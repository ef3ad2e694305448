"""Numbers, values and lists as people read them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..axes import size_text
from ..store.units import unit_of


def number(value: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{number(seconds * scale)} {unit}"


def value_text(value: Any, unit: str = "") -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if unit == "bytes":
        return size_text(value)
    if unit == "seconds":
        return duration(value)
    return f"{value:,}" if pd.api.types.is_integer(value) else number(value)


def column_texts(frame: pd.DataFrame, name: str) -> list[str]:
    """A column's values, each in the unit that its row's study gives it."""
    studies = frame.study if "study" in frame else [None] * len(frame)
    units = {study: unit_of(frame, str(name), study) for study in set(studies)}
    values = frame[name].astype(object)
    return [value_text(value, units[study]) for value, study in zip(values, studies, strict=True)]


def case_texts(cases: pd.DataFrame, axes: Iterable[str]) -> list[str]:
    """Each row's axes with their values, such as `mode bulk, size 4 KiB`."""
    columns = {name: column_texts(cases, name) for name in axes}
    return [
        ", ".join(f"{name} {texts[row]}" for name, texts in columns.items() if texts[row])
        for row in range(len(cases))
    ]


def with_interval(cases: pd.DataFrame, name: str) -> list[str]:
    parts = zip(cases[name], cases[f"{name}_low"], cases[f"{name}_high"], strict=True)
    return ["" if pd.isna(row[0]) else "{} ({} to {})".format(*map(number, row)) for row in parts]


def joined(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def times(ratio: float) -> str:
    return f"{number(ratio)}×" if ratio >= 1 else f"{ratio:.2f}×"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
