"""How a sentence or a plot gets at its study's cases."""

from collections.abc import Callable
from functools import wraps
from statistics import mode
from typing import TypeAlias

import pandas as pd

from ..report.blocks import Code, Sentence, Table
from ..store.frames import Run

Data: TypeAlias = Run | pd.DataFrame


def cases_of(data: Data, study: str) -> pd.DataFrame:
    return data.study(study) if isinstance(data, Run) else data[data.study == study]


def measured(data: Data, study: str) -> pd.DataFrame:
    cases = cases_of(data, study)
    return cases[cases.status == "ok"]


def why_empty(data: Data, study: str) -> str:
    cases = cases_of(data, study)
    reasons = [detail.split("\n")[0][:120] for detail in cases.detail[cases.status != "ok"]]
    return mode(reasons) if reasons else "this run has none of the cases that it takes"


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


def best(cases: pd.DataFrame, figure: str) -> pd.Series:
    return cases.loc[cases[figure].idxmax()]


def largest(cases: pd.DataFrame, axis: str) -> pd.DataFrame:
    return cases[cases[axis] == cases[axis].max()]
