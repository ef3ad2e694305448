"""How a sentence or a plot gets at its study's cases."""

from collections.abc import Callable
from functools import wraps
from statistics import mode
from textwrap import shorten
from typing import TypeAlias

import pandas as pd

from ..report.blocks import Code, Sentence, Table
from ..store.frames import Run
from .caveats import disturbance_note, failure_note, needs_caveat

Data: TypeAlias = Run | pd.DataFrame


def cases_of(data: Data, study: str) -> pd.DataFrame:
    return data.study(study) if isinstance(data, Run) else data[data.study == study]


def measured(data: Data, study: str) -> pd.DataFrame:
    cases = cases_of(data, study)
    return cases[cases.status == "ok"]


def why_empty(data: Data, study: str) -> str:
    return commonest_reason(cases_of(data, study))


def first_line(detail: str) -> str:
    return shorten(detail.strip().partition("\n")[0], 160, placeholder=" …").rstrip(".:")


def commonest_reason(cases: pd.DataFrame) -> str:
    reasons = [first_line(detail) for detail in cases.detail[cases.status != "ok"]]
    return mode(reasons) if reasons else "this run has none of the cases that it takes"


Reading = Sentence | Table | Code | None
Read = Callable[[pd.DataFrame], str | pd.DataFrame | Table | None]


def reading_of(
    study: str, lead: str = "", every_case: bool = False
) -> Callable[[Read], Callable[[Data], Reading]]:
    """Hand a reading its study's measured cases, or with `every_case` the others too.

    With none measured, only a reading with a `lead` says so. A sentence is followed by what
    failed in its study, and says so if it rests on a disturbed case.
    """

    def decorate(read: Read) -> Callable[[Data], Reading]:
        @wraps(read)
        def reading(data: Data) -> Reading:
            return read_with_caveats(read, cases_of(data, study), lead, every_case)

        return reading

    return decorate


def read_with_caveats(read: Read, cases: pd.DataFrame, lead: str, every_case: bool) -> Reading:
    def found_in(part: pd.DataFrame) -> str | pd.DataFrame | Table | None:
        ok = part[part.status == "ok"]
        return read(part if every_case else ok) if len(ok) else None

    if not (cases.status == "ok").any():
        return Sentence(nothing_measured(cases, lead)) if lead else None
    found = found_in(cases)
    if isinstance(found, pd.DataFrame):
        return Table(found) if len(found) else None
    if isinstance(found, Table | Code) or not found:
        return found or None  # type: ignore[return-value]
    # A sentence rests on the disturbed cases if it reads otherwise without them.
    disturbed = needs_caveat(cases)
    rests_on_them = disturbed.any() and found_in(cases[~disturbed]) != found
    caveats = [disturbance_note(cases[disturbed]) if rests_on_them else "", failure_note(cases)]
    return Sentence(" ".join(filter(None, [found, *caveats])))


def nothing_measured(cases: pd.DataFrame, lead: str) -> str:
    if note := failure_note(cases):
        return f"{lead} has no figures. {note}"
    return f"{lead} was not measured: {commonest_reason(cases)}."


def best(cases: pd.DataFrame, figure: str) -> pd.Series:
    return cases.loc[cases[figure].idxmax()]


def largest(cases: pd.DataFrame, axis: str) -> pd.DataFrame:
    return cases[cases[axis] == cases[axis].max()]
