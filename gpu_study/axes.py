"""Axis values as people type them. Every interface reads its values here."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any, Literal

from .errors import StudyError, unknown

Unit = Literal["", "bytes", "count"]  # a count stays whole in a frame that has gaps

MAX_CASES = 10_000
SUFFIXES = "kmgt"
NUMBER = re.compile(
    r"([+-]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?)\s*(?:([kmgt])i?)?(?:b|bytes?)?"
)


def fold(name: object) -> str:
    """`Multiple-Queue`, `multiple queue` and `multiple_queue` are one name."""
    return re.sub(r"[\s_+-]+", "_", str(name).strip().casefold())


def choose(what: str, typed: object, choices: Iterable[str]) -> str:
    by_folded = {fold(choice): choice for choice in choices}
    if fold(typed) not in by_folded:
        raise unknown(what, typed, by_folded.values())
    return by_folded[fold(typed)]


def size_text(size: float) -> str:
    """4096 reads `4 KiB`; a size that is no round number keeps all its digits."""
    for power in range(len(SUFFIXES), 0, -1):
        if size >= 1024**power and size * 2 % 1024**power == 0:
            return f"{size / 1024**power:g} {SUFFIXES[power - 1].upper()}iB"
    return f"{size:,.0f} B"


def listed(typed: object) -> list[Any]:
    """The single values in a list, a lone value, or text such as `4K, 8K` or `[4K; 8K]`."""
    if isinstance(typed, str):
        parts = (part.strip().strip("'\"") for part in re.split(r"[,;\n]", typed.strip(" []()")))
        return [part for part in parts if part]
    if isinstance(typed, Iterable) and not isinstance(typed, Mapping):
        values = list(islice(typed, MAX_CASES + 1))
        if len(values) > MAX_CASES:
            raise StudyError(f"An axis takes at most {MAX_CASES:,} values.")
        return [part for value in values for part in listed(value)]
    return [typed]


class Axis:
    unit: Unit = ""

    def one(self, name: str, typed: object) -> Any:
        raise NotImplementedError

    def split(self, name: str, typed: object) -> list[Any]:
        return listed(typed)

    def parse(self, name: str, typed: object) -> list[Any]:
        values = [self.one(name, part) for part in self.split(name, typed)]
        if not values:
            raise StudyError(f"No value given for {name}.")
        return list(dict.fromkeys(values))


@dataclass
class Choice(Axis):
    values: Iterable[Any]

    def split(self, name: str, typed: object) -> list[Any]:
        known = {fold(value) for value in self.values}
        parts: list[Any] = []
        for part in listed(typed):
            words = str(part).split()
            is_list = fold(part) not in known and all(fold(word) in known for word in words)
            parts += words if is_list else [part]
        return parts

    def one(self, name: str, typed: object) -> Any:
        by_text = {str(value): value for value in self.values}
        return by_text[choose(name, typed, by_text)]


@dataclass
class Count(Axis):
    most: int = 2**40
    least: int = 1

    def split(self, name: str, typed: object) -> list[Any]:
        parts = [word for part in listed(typed) for word in re.split(r"\s+(?=\d)", str(part))]
        if len(parts) > 1 and self.has_digit_groups(str(typed), parts):
            raise StudyError(
                f'{name} "{typed}" could be one number or several. '
                "Write 1000000 or 1e6 for one, and separate several with a semicolon."
            )
        return parts

    def has_digit_groups(self, typed: str, parts: list[str]) -> bool:
        return any(re.match(r"0\d\d", part) for part in parts)

    def one(self, name: str, typed: object) -> int:
        match = NUMBER.fullmatch(str(typed).strip().casefold())
        if not match:
            raise StudyError(f'{name} "{typed}" is not a number such as 4096, 4K, 4 KiB or 1e6.')
        if re.fullmatch(r"\d{1,3}\.\d{3}", match[0]):
            raise StudyError(f'{name} "{typed}" could have a decimal point or a thousands mark.')
        value = Decimal(match[1]) * 1024 ** (SUFFIXES.index(match[2]) + 1 if match[2] else 0)
        if value != int(value) or not self.least <= value <= self.most:
            raise StudyError(
                f"{name} must be a whole number from {self.least:,} to {self.most:,}, "
                f'not "{typed}".'
            )
        return int(value)


@dataclass
class Size(Count):
    unit: Unit = "bytes"

    def has_digit_groups(self, typed: str, parts: list[str]) -> bool:
        # `64,128` is a likely list of counts, but `65,536` is no likely list of sizes.
        grouped = re.search(r"(?<![\d.])\d{1,3}[, ]\d{3}(?! ?[\dkmgt])", typed, re.IGNORECASE)
        return bool(grouped) or super().has_digit_groups(typed, parts)


@dataclass
class Real(Axis):
    least: float = -math.inf
    most: float = math.inf

    def split(self, name: str, typed: object) -> list[Any]:
        return [word for part in listed(typed) for word in str(part).split()]

    def one(self, name: str, typed: object) -> float:
        try:
            value = float(str(typed))
        except ValueError:
            raise StudyError(f'{name} "{typed}" is not a number.') from None
        if not (math.isfinite(value) and self.least <= value <= self.most):
            raise StudyError(f'{name} must be from {self.least:g} to {self.most:g}, not "{typed}".')
        return value
