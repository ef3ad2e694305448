"""From what the user asked for to the list of cases, with every mistake refused on the way."""

import math
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import product
from typing import Any

from .axes import MAX_CASES, choose, fold, listed
from .definition import Case, Study
from .discovery import DeviceInfo
from .errors import StudyError
from .studies import NAMES

ROUNDS = {"quick": 3, "default": 5, "full": 7}

Chosen = dict[str, dict[str, list[Any]]]  # study -> axis -> values


def find_studies(asked: Iterable[object]) -> list[Study]:
    found: dict[str, Study] = {}
    for one in listed(asked) or NAMES:
        if isinstance(one, Study):
            if found.setdefault(one.name, one) is not one or is_impostor(one):
                raise StudyError(f'There is a study named "{one.name}" already. Rename yours.')
        elif callable(one):
            raise StudyError(f"{one.__name__} is a plain function. Put @gs.study(...) above it.")
        else:
            for word in str(one).split():
                name = choose("study", word, NAMES)
                found[name] = import_module(f".studies.{name}", __package__).STUDY
    return list(found.values())


def is_impostor(study: Study) -> bool:
    """Built-in names have figures of their own, which another study's records would not fit."""
    return study.name in NAMES and not study.build.__module__.startswith(f"{__package__}.")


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
