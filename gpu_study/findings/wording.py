"""What the readings share."""

from collections.abc import Callable, Iterable
from functools import wraps

import pandas as pd

from ..display import Code, Sentence, Table
from ..tables import Data, measured, number, why_empty

Reading = Sentence | Table | Code | None


def reading_of(
    study: str, lead: str = ""
) -> Callable[[Callable[[pd.DataFrame], str | pd.DataFrame | None]], Callable[[Data], Reading]]:
    """Hand a reading its study's measured cases. With none, only a leading one says so."""

    def decorate(
        read: Callable[[pd.DataFrame], str | pd.DataFrame | None],
    ) -> Callable[[Data], Reading]:
        @wraps(read)
        def reading(data: Data) -> Reading:
            cases = measured(data, study)
            if cases.empty:
                return (
                    Sentence(f"{lead} was not measured: {why_empty(data, study)}.")
                    if lead
                    else None
                )
            found = read(cases)
            if isinstance(found, pd.DataFrame):
                return Table(found) if len(found) else None
            return found if isinstance(found, Code) else Sentence(found) if found else None

        return reading

    return decorate


def joined(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def times(ratio: float) -> str:
    return f"{number(ratio)}×" if ratio >= 1 else f"{ratio:.2f}×"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def best(cases: pd.DataFrame, figure: str) -> pd.Series:
    return cases.loc[cases[figure].idxmax()]


def largest(cases: pd.DataFrame, axis: str) -> pd.DataFrame:
    return cases[cases[axis] == cases[axis].max()]
