"""Which way of submitting to advise, and the lines that use it in a plain pyopencl program."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ...opencl.pattern_names import NAMES, POOLS
from ...report.blocks import Code
from ...report.sources import source
from ...report.text import interval_text, times
from ...store.intervals import SERIAL_BELOW
from ...store.noise import is_disturbed

TIE = 0.95  # of the best speedup
# Among patterns that tie, the one that is simplest to write, and works on most devices, wins.
SIMPLEST_FIRST = [*POOLS, "multiple_queue", "immediate", "multiple_queue_events"]

IMPORTS = "import pyopencl as cl\n\nimport gpu_study as gs"
POOL_IMPORTS = """from collections.abc import Callable
from itertools import cycle

import pyopencl as cl

from gpu_study import Launch"""
YOURS = "# Yours: context, kernels (with their arguments set), global_size and local_size."
POOL_USE = """queues = [cl.CommandQueue(context) for _ in range({count})]
launches = [Launch(queues[0], kernel, global_size, local_size) for kernel in kernels]
run_all = queue_pool(queues, launches)

run_all()  # as often as you like: all above is done once"""
PATTERN_USE = """queue = cl.CommandQueue(context)
launches = [gs.Launch(queue, kernel, global_size, local_size) for kernel in kernels]
way = gs.submit(context, {pattern}, launches)

way.prepare()  # from here on as often as you like: all above is done once
way.launch()
for queue in way.queues:
    queue.finish()"""


def gaining(cases: pd.DataFrame, at_least: float = SERIAL_BELOW) -> pd.DataFrame:
    """The cases that clearly gain. One round says nothing of the spread."""
    return cases[(cases.speedup_low >= at_least) & (cases.rounds > 1)]


def is_unsettled(cases: pd.DataFrame) -> bool:
    """Whether cases of which none clearly gains might still do so."""
    in_doubt = (cases.rounds < 2) | cases.noise.map(is_disturbed).astype(bool)
    return bool((in_doubt | (cases.speedup >= SERIAL_BELOW)).any())


def simplest_of_best(cases: pd.DataFrame, way: str, simplest_first: Sequence[object]) -> pd.Series:
    """The best case of the simplest way that ties with the best of all."""
    tied = cases[cases.speedup >= TIE * cases.speedup.max()]
    ranks = [*simplest_first, *tied[way]]
    chosen = tied[tied[way] == min(tied[way], key=ranks.index)]
    return chosen.loc[chosen.speedup.idxmax()]


def gain_text(case: pd.Series) -> str:
    """A speedup, called a loss where it clearly is one."""
    return f"{times(case.speedup)} (a loss)" if case.speedup_high < 1 else times(case.speedup)


def gain_cell(case: pd.Series, form: str = "{}") -> str:
    """A speedup with its interval, in a table."""
    text = form.format(interval_text(case.speedup, case.speedup_low, case.speedup_high))
    return f"{text}; disturbed" if is_disturbed(case.noise) else text


def doubts(*cases: pd.Series) -> list[str]:
    """The first line of a recipe that was chosen by disturbed cases."""
    is_doubtful = any(is_disturbed(case.noise) for case in cases)
    return ["# Chosen by disturbed figures: measure again."] if is_doubtful else []


def python(*parts: str) -> Code:
    code = Code("\n".join(parts))
    code.language = "python"
    return code


def pool_recipe(queues: int | Mapping[int, int], for_us: int = 0) -> Code:
    """The function that was measured, on a pool of one size or of a size for each kernel length."""
    lines = [POOL_IMPORTS, "\n", source("queue_pool"), "\n"]
    count = str(queues)
    if isinstance(queues, Mapping):
        lines += [
            "# By a kernel's length in µs. Shorter ones get 1.",
            f"QUEUES = {queues}",
            f"count = QUEUES[{for_us}]  # take the greatest length that your kernels reach\n",
        ]
        count = "count"
    return python(*lines, YOURS, POOL_USE.format(count=count))


def pattern_recipe(case: pd.Series, holds_for: str) -> Code:
    """The call that was measured. A pattern that is none of ours is a function of the user's."""
    pattern, notes = case.pattern, [*doubts(case), f"# {holds_for}"]
    if pattern in POOLS:
        return python(*notes, pool_recipe(POOLS[pattern]))
    notes += [IMPORTS, "", YOURS]
    if pattern == "multiple_engine":
        notes.append("# Where the device splits, the context must be one of its sub-devices.")
    named = f'"{pattern}"' if pattern in NAMES else pattern
    return python(*notes, PATTERN_USE.format(pattern=named))
