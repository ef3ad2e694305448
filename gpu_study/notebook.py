"""What the notebooks call to turn their parameters into a run, and to show it."""

from collections.abc import Iterable, Mapping
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from .definition import Study
from .errors import StudyError, unknown
from .measure.planning import find_studies, read_axes
from .options import OPTIONS
from .paths import as_typed, located, results_folder
from .reading.outcome import outcome, problems
from .report.blocks import Sentence, Table
from .report.choosing_runs import (
    pairs_to_compare,
    runs_for_history,
    runs_side_by_side,
    runs_to_compare,
)
from .report.outputs import in_report
from .report.parameters import PARAMETERS, check_parameters, injected_names, show, written_names
from .report.repeat import device_word
from .report.text import column_texts, joined
from .store.frames import Run, load
from .studies import BUILT_IN

__all__ = [
    "PARAMETERS",
    "beside",
    "check_parameters",
    "describe_device",
    "load_or_measure",
    "measure_like",
    "pairs_to_compare",
    "results_folder",
    "runs_for_history",
    "runs_side_by_side",
    "runs_to_compare",
    "table",
]

NOT_MEASURED = "Nothing is measured while run names a saved run. Set run = None to try this."

measured_with: WeakKeyDictionary[Run, dict[str, Any]] = WeakKeyDictionary()


def load_or_measure(
    *studies: object, parameters: Mapping[str, Any] | None = None, **named: Any
) -> Run:
    """The saved run if `run` names one, narrowed to the axis values given; else a new run.

    In a report it is always the whole run.

    Args:
        parameters: The notebook's `globals()`, for what its parameters cell sets.
        named: `run`, options of `gs.run` and axes. They win over `parameters`.
    """
    found = find_studies(studies)
    if parameters is None:
        check_parameters(["run", "results", *named])
    else:
        named = parameters_for(found, parameters) | named
    saved = named.pop("run", None)
    data = opened(saved) if saved else measure(studies, named)
    show(outcome(data))
    return narrowed(data, found, named) if saved and not in_report() else data


def opened(run: object) -> Run:
    return run if isinstance(run, Run) else load(located(run))


def parameters_for(studies: list[Study], namespace: Mapping[str, Any]) -> dict[str, Any]:
    known = list(dict.fromkeys([*PARAMETERS, *(axis for one in studies for axis in one.axes)]))
    check_parameters(known, strict=True)
    written = written_names(known)
    # Another cell's variable may be named like an axis.
    names = known if written is None else [*written, *injected_names()]
    return {name: namespace[name] for name in names if name in known and name in namespace}


def narrowed(saved: Run, studies: list[Study], named: Mapping[str, Any]) -> Run:
    axes = {name: value for name, value in named.items() if name not in OPTIONS}
    axes = {name: value for name, value in axes.items() if value is not None}
    if not saved.axes.keys() & {study.name for study in studies}:
        raise StudyError(
            f"{as_typed(saved.path)} has {joined(saved.axes)}, and this notebook reads "
            f"{joined(study.name for study in studies)}."
        )
    if not axes:
        return saved
    chosen = read_axes(studies, axes)
    data = saved.narrowed(chosen)
    refuse_unmatched(saved, data, chosen)
    return data


def refuse_unmatched(saved: Run, left: Run, chosen: Mapping[str, Mapping[str, list[Any]]]) -> None:
    """An axis may empty one study of a notebook, if it finds something in another."""
    filtered = [name for name in saved.axes if chosen.get(name) and saved.records[name]]
    for axis in dict.fromkeys(axis for name in filtered for axis in chosen[name]):
        having = [name for name in filtered if axis in chosen[name]]
        exists = any(saved.study(name)[axis].isin(chosen[name][axis]).any() for name in having)
        if not (exists and any(left.records[name] for name in having)):
            existing = [
                f"{name} has {other} {', '.join(values_of(saved.study(name), other))}"
                for name in having
                for other in chosen[name]
            ]
            raise StudyError(f"No case of this run matches the parameters: {'; '.join(existing)}.")


def values_of(cases: pd.DataFrame, axis: str) -> Iterable[str]:
    return dict.fromkeys(column_texts(cases.dropna(subset=axis), axis))


def measure(studies: Iterable[object], named: dict[str, Any]) -> Run:
    from .measure import start
    from .measure.choosing import means_several

    if named.get("resume"):  # it keeps its own settings, whatever the other parameters say
        own = [study for study in find_studies(studies) if study is not BUILT_IN.get(study.name)]
        data = start.run(*own, resume=located(named["resume"]))
        named = named | {"device": device_word(data.header), "env": data.header["env"]}
    elif means_several(named.get("device")):
        raise StudyError("A notebook reads one device. For several, use gpu-study report.")
    else:
        data = start.run(*studies, **named | {"results": results_folder(named.get("results"))})
    options = {name: named.get(name) for name in ("device", "results", "label", "env")}
    settings = {name: data.header["settings"][name] for name in ("profile", "rounds", "timeout")}
    measured_with[data] = options | settings
    return data


def measure_like(data: Run, *studies: object, **named: Any) -> Run | None:
    """Measure other studies with the device and options of `data`. None if that was a saved run."""
    if data not in measured_with:
        show([Sentence(NOT_MEASURED)])
        return None
    run = measure(studies, measured_with[data] | named)
    show(outcome(run))
    return run


def beside(data: Run, variant: Study, study: str, **axes: Any) -> pd.DataFrame:
    """A study's cases with those of your own variant added, for that study's plots and tables.

    The variant is measured as `data` was, and is not stored. Beside a saved run it is left out.

    Args:
        axes: Values for the variant's own axes. Any other axis of the study gets the one value
            given, which names the variant's cases: `kernel="mine"`.
    """
    built_in = data.study(study)
    names = {axis: value for axis, value in axes.items() if axis not in variant.axes}
    for axis in names.keys() - data.axes.get(study, names):
        raise unknown("axis", axis, [*variant.axes, *data.axes[study]])
    if data not in measured_with:
        show([Sentence(NOT_MEASURED)])
        return built_in
    own = {axis: value for axis, value in axes.items() if axis in variant.axes}
    with TemporaryDirectory() as results:
        run = measure([variant], measured_with[data] | own | {"results": results})
    show(problems(run, skips=True))
    rows = [row | names | data.whose(study) for row in run.rows[variant.name]]
    return data.tidy([*data.rows.get(study, []), *rows], [study], list(built_in))


def describe_device(
    run: object, device: object, env: Mapping[str, object] | None
) -> dict[str, Any]:
    """The properties of a saved run's device, or of a device of this machine."""
    if run:
        return opened(run).device
    from .measure.choosing import select
    from .measure.discovery import list_devices
    from .measure.variables import driver_settings

    return select(list_devices(driver_settings(env or {})), device)[0].public()


def table(frame: pd.DataFrame | pd.Series, title: str = "") -> Table:
    """Show a frame in readable units, each figure with its interval, and folded if it is long."""
    frame = pd.DataFrame(frame) if isinstance(frame, pd.Series) else frame
    return Table(frame.reset_index() if any(frame.index.names) else frame, title)
