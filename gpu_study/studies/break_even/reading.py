"""For each kernel length, how many queues to use and what to expect."""

from typing import NamedTuple

import pandas as pd

from ...reading.cases import best, reading_of
from ...report.blocks import Code, Table
from ...report.text import joined, times
from ...store.intervals import SERIAL_BELOW
from ..shared.advice import (
    doubts,
    gain_cell,
    gain_text,
    gaining,
    is_unsettled,
    pool_recipe,
    python,
    simplest_of_best,
)
from ..shared.failures import never_failed
from . import KERNELS

__all__ = ["break_even", "break_even_table"]

MOST_QUOTED = 3


class Advice(NamedTuple):
    duration_us: int
    pools: pd.DataFrame  # the cases of more than one queue
    choice: pd.Series | None  # None where no pool clearly gains

    @property
    def is_one_queue(self) -> bool:
        return self.choice is None and not is_unsettled(self.pools)


def length_text(microseconds: int) -> str:
    return f"{microseconds / 1000:g} ms" if microseconds >= 1000 else f"{microseconds} µs"


def advice_by_length(cases: pd.DataFrame) -> list[Advice]:
    sound = never_failed(cases, "queues")
    found = []
    for _, pools in sound[sound.queues > 1].groupby("duration_us"):
        # Advice needs no verdict: it is enough that the gain is large, and surely no loss.
        clear = gaining(pools[pools.speedup >= SERIAL_BELOW], at_least=1)
        choice = simplest_of_best(clear, "queues", sorted(clear.queues)) if len(clear) else None
        found.append(Advice(int(pools.duration_us.iloc[0]), pools, choice))
    return found


def gains_text(choices: list[pd.Series]) -> str:
    if len(choices) > MOST_QUOTED:
        choices = [choices[0], choices[len(choices) // 2], choices[-1]]
    gains = [
        f"kernels of {length_text(case.duration_us)} gain {times(case.speedup)} on "
        f"{case.queues} queues"
        for case in choices
    ]
    return f"Against one queue, {KERNELS} one-item {joined(gains)}."


def one_queue_text(advice: list[Advice], is_below_the_rest: bool) -> str:
    lengths = [length_text(one.duration_us) for one in advice]
    which = f"{lengths[-1]} or less" if is_below_the_rest else joined(lengths)
    pools = pd.concat([one.pools for one in advice])
    top = best(pools, "speedup")
    return (
        f"For kernels of {which}, use one queue: the best pool, of {top.queues} at "
        f"{length_text(top.duration_us)}, gave {gain_text(top)}."
    )


@reading_of("break_even", "The break-even length", every_case=True)
def break_even(cases: pd.DataFrame) -> str:
    """What a pool of queues gains for kernels of each length, and where one queue is best."""
    advice = advice_by_length(cases)
    if not advice:
        return "This run has no sound pool of queues to set against one queue."
    choices = [one.choice for one in advice if one.choice is not None]
    single = [one for one in advice if one.is_one_queue]
    unsettled = [one for one in advice if one.choice is None and not one.is_one_queue]
    parts = [gains_text(choices)] if choices else []
    if single:
        are_shortest = single[-1].duration_us == advice[len(single) - 1].duration_us
        parts.append(one_queue_text(single, are_shortest))
    if unsettled:
        lengths = joined(length_text(one.duration_us) for one in unsettled)
        parts.append(f"The timings do not settle whether a pool gains for kernels of {lengths}.")
    return " ".join(parts)


def table_row(advice: Advice) -> list[str]:
    length = length_text(advice.duration_us)
    if advice.choice is not None:
        return [length, f"{advice.choice.queues} queues", gain_cell(advice.choice)]
    top = best(advice.pools, "speedup")
    use = "1 queue" if advice.is_one_queue else "unclear"
    return [length, use, gain_cell(top, f"at best {{}}, on {top.queues}")]


@reading_of("break_even", every_case=True)
def break_even_table(cases: pd.DataFrame) -> Table | None:
    """For each kernel length, the smallest pool that ties with the best, and its gain."""
    rows = [table_row(advice) for advice in advice_by_length(cases)]
    columns = ["kernels of", "use", "a pool's speedup over one queue"]
    return Table(pd.DataFrame(rows, columns=columns)) if rows else None


@reading_of("break_even", every_case=True)
def pools_recipe(cases: pd.DataFrame) -> Code | None:
    """The measured code with the table's pool sizes; none if no pool clearly gains."""
    advice = advice_by_length(cases)
    choices = [one.choice for one in advice if one.choice is not None]
    if not choices:
        return None
    queues = {one.duration_us: 1 for one in advice if one.is_one_queue}
    queues |= {int(case.duration_us): int(case.queues) for case in choices}
    middle = choices[(len(choices) - 1) // 2]
    return python(*doubts(*choices), pool_recipe(dict(sorted(queues.items())), middle.duration_us))
