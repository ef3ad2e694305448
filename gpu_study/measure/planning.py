"""From what the user asked for to the list of cases, with every mistake refused on the way."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from ..axes import MAX_CASES, choose, fold, listed
from ..definition import Case, Study
from ..device_info import DeviceInfo
from ..errors import StudyError
from ..studies import BUILT_IN

Chosen = dict[str, dict[str, list[Any]]]  # study -> axis -> values


def find_studies(asked: Iterable[object]) -> list[Study]:
    found: dict[str, Study] = {}
    for one in listed(asked) or BUILT_IN:
        for study in studies_in(one):
            if found.setdefault(study.name, study) is not study:
                raise StudyError(f'There are two studies named "{study.name}". Rename one.')
    return list(found.values())


def studies_in(asked: Any) -> list[Study]:
    if isinstance(asked, Study):
        return [asked]
    if callable(asked):
        raise StudyError(f"{asked.__name__} is a plain function. Put @gs.study(...) above it.")
    return [BUILT_IN[choose("study", word, BUILT_IN)] for word in str(asked).split()]


def read_axes(studies: list[Study], typed: Mapping[str, object]) -> Chosen:
    """`size` sets that axis in every study that has it, and `pipes.size` in one."""
    chosen: Chosen = {study.name: {} for study in studies}
    for key in sorted(typed, key=lambda key: "." in key):
        scope, _, typed_name = key.rpartition(".")
        wanted = [choose("study in this run", scope, chosen)] if scope else chosen
        within = [study for study in studies if study.name in wanted]
        name = choose("axis", typed_name, [axis for study in within for axis in study.axes])
        if sum(fold(other) == fold(key) for other in typed) > 1:
            raise StudyError(f"The axis {name} is given twice.")
        for study in within:
            if name in study.axes and typed[key] is not None:
                label = f"{study.name}.{name}" if len(studies) > 1 else name
                chosen[study.name][name] = study.axes[name].parse(label, typed[key])
    return chosen


def list_cases(
    study: Study, chosen: Mapping[str, list[Any]], profile: str, info: DeviceInfo
) -> list[Case]:
    main, *extras = study.plan(profile, info)
    grids = [{name: list(chosen.get(name, main[name])) for name in study.axes}]
    for extra in extras:
        grids.append(
            {
                name: [value for value in extra[name] if value in chosen.get(name, [value])]
                for name in study.axes
            }
        )
    count = sum(math.prod(map(len, grid.values())) for grid in grids)
    if count > MAX_CASES:
        raise StudyError(f"{study.name} would have {count:,} cases. The limit is {MAX_CASES:,}.")
    cases = (
        study.tidy(dict(zip(grid, values, strict=True)))
        for grid in grids
        for values in product(*grid.values())
    )
    return list({tuple(case.values()): case for case in cases}.values())
