"""How a user's own kernels should be submitted."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from ...opencl.pattern_names import IN_TURN, POOLS, SUBSTITUTE
from ...reading.cases import Data, Reading, best, reading_of
from ...reading.caveats import axes_of
from ...report.blocks import Code, Sentence, Table
from ...report.text import case_texts, counted, times
from ...store.frames import Run
from ..shared.advice import (
    SIMPLEST_FIRST,
    gain_cell,
    gain_text,
    gaining,
    is_unsettled,
    pattern_recipe,
    python,
    simplest_of_best,
)
from ..shared.failures import never_failed
from . import ROOM

__all__ = ["every_pattern", "every_pattern_table", "every_pattern_recipe"]  # noqa: RUF022

MOST_QUOTED = 3


class Advice(NamedTuple):
    """For one combination of the user's own axes."""

    setting: str
    ways: pd.DataFrame  # the sound cases of the patterns that let kernels overlap
    choice: pd.Series | None  # None where no way clearly gains
    is_order_needed: bool


def own_studies(data: Data) -> list[str]:
    """The names of the studies in the data that gs.every_pattern made."""
    if isinstance(data, Run):
        return [name for name in data.axes if ROOM in data.units(name)]
    units = data.attrs.get("units", {})
    return [name for name in data.study.unique() if ROOM in units.get(name, {})]


def settings_of(cases: pd.DataFrame) -> pd.Series:
    """Each case's values on the user's own axes, as text."""
    axes = [axis for axis in axes_of(cases) if axis != "pattern"]
    return pd.Series(case_texts(cases, axes), cases.index, object)


def advice_by_setting(cases: pd.DataFrame) -> list[Advice]:
    cases = cases.assign(setting=settings_of(cases))
    # Where nothing ran, the study is at fault and no pattern.
    cases = cases[cases.setting.isin(cases.setting[cases.status == "ok"])]
    is_order_needed = bool((cases.status == "wrong").any())
    sound = never_failed(cases, "pattern")
    found = []
    for setting in cases.setting.unique():
        ways = sound[(sound.setting == setting) & ~sound.pattern.isin(IN_TURN)]
        clear = gaining(ways)
        choice = None
        if len(clear) and not is_order_needed:
            choice = simplest_of_best(clear, "pattern", SIMPLEST_FIRST)
        found.append(Advice(setting, ways, choice, is_order_needed))
    return found


def way_text(case: pd.Series) -> str:
    if case.pattern in POOLS:
        return f"{case.pattern} (a pool of {POOLS[case.pattern]} queues)"
    return f"{case.pattern} {SUBSTITUTE}" if SUBSTITUTE in case.mechanism else case.pattern


def subject_of(advice: Advice, study: str) -> str:
    return f"For {study} with {advice.setting}" if advice.setting else f"For {study}"


def advice_text(advice: Advice, study: str) -> str:
    subject = subject_of(advice, study)
    if advice.choice is not None:
        gain = times(advice.choice.speedup)
        return f"{subject}, use {way_text(advice.choice)}: {gain} as fast as one in-order queue."
    if advice.ways.empty:
        return f"{subject}, this run has no sound case of a pattern that lets kernels overlap."
    top = best(advice.ways, "speedup")
    most = f"the best was {top.pattern}, at {gain_text(top)}"
    if is_unsettled(advice.ways):
        return f"{subject}, the timings do not settle whether any pattern beats one queue: {most}."
    return f"{subject}, no pattern clearly beats one queue, so use one: {most}."


def gain_of(advice: Advice) -> float:
    return 0 if advice.choice is None else advice.choice.speedup


def sentence(cases: pd.DataFrame) -> str:
    study, advice = cases.study.iloc[0], advice_by_setting(cases)
    if advice[0].is_order_needed:
        return (
            f"Keep {study} on one in-order queue: its answer was right in turn and wrong under "
            "some patterns, so its launches may depend on each other."
        )
    if len(advice) <= MOST_QUOTED:
        return " ".join(advice_text(one, study) for one in advice)
    clear = sum(one.choice is not None for one in advice)
    return (
        f"{advice_text(max(advice, key=gain_of), study)} Some pattern clearly gains in {clear} of "
        f"its {counted(len(advice), 'setting')}."
    )


def table_row(advice: Advice) -> list[str]:
    if advice.choice is not None:
        return [advice.setting, advice.choice.pattern, gain_cell(advice.choice)]
    if advice.ways.empty or advice.is_order_needed:
        return [advice.setting, "one queue", ""]
    top = best(advice.ways, "speedup")
    use = "unclear" if is_unsettled(advice.ways) else "one queue"
    return [advice.setting, use, gain_cell(top, f"at best {{}}, by {top.pattern}")]


def table(cases: pd.DataFrame) -> pd.DataFrame:
    rows = [table_row(advice) for advice in advice_by_setting(cases)]
    frame = pd.DataFrame(rows, columns=["for", "use", "speedup over one queue"])
    frame["for"] = (f"{cases.study.iloc[0]} " + frame["for"]).str.strip()
    return frame


def recipe(cases: pd.DataFrame) -> Code | None:
    top = max(advice_by_setting(cases), key=gain_of)
    if top.choice is None:
        return None
    subject = " ".join(subject_of(top, cases.study.iloc[0]).split())  # it goes in a comment
    return pattern_recipe(top.choice, subject)


def of_each(data: Data, read: Callable[[pd.DataFrame], object], leads: bool = False) -> list:
    """A reading of each study that gs.every_pattern made."""
    found = (
        reading_of(name, name if leads else "", every_case=True)(read)(data)
        for name in own_studies(data)
    )
    return [one for one in found if one is not None]


def every_pattern(data: Data) -> Reading:
    """The way to submit your own launches, or that none beats one queue."""
    sentences = of_each(data, sentence, leads=True)
    return Sentence(" ".join(sentences)) if sentences else None


def every_pattern_table(data: Data) -> Reading:
    """The way to use, and its gain, for each combination of your study's axes."""
    tables = of_each(data, table)
    return Table(pd.concat([one.frame for one in tables], ignore_index=True)) if tables else None


def every_pattern_recipe(data: Data) -> Reading:
    """The lines that use the way that gains most, in your own pyopencl program."""
    recipes = of_each(data, recipe)
    return python("\n\n".join(recipes)) if recipes else None
