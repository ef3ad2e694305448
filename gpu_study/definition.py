"""What a study is: its axes, its work and its expected answer."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Integral
from numbers import Real as RealNumber
from typing import TYPE_CHECKING, Any

from .axes import Axis, Choice, Count, Real, Size, Unit, listed
from .errors import StudyError
from .options import OPTIONS

if TYPE_CHECKING:
    from .device_info import DeviceInfo
    from .store.rounds import Rounds

Case = dict[str, Any]
Grid = Mapping[str, Iterable[Any]]
Row = dict[str, Any]

COLUMNS = frozenset(
    "run study status detail seconds seconds_low seconds_high rounds round part noise work ratio "
    "verdict gb_per_s gflop_per_s speedup".split()
)
# An axis named like an option of `run`, or like a column of the frames, would be lost among them.
RESERVED = COLUMNS | OPTIONS.keys()


@dataclass
class Trial:
    """One case, ready to be timed and checked.

    Args:
        launch: Submits the work once. Without `reset` it is called many times per wait, so it
            must give the same output each time.
        result: Returns the output as an array.
        expected: The array that the output must match.
        bytes_moved: Bytes read plus bytes written by one launch; gives `gb_per_s`.
        flops: Floating-point operations of one launch; gives `gflop_per_s`.
        reset: Runs untimed before each sample, which is then a single launch.
        check: None for an exact match, a relative tolerance, "any_order", or a function of
            (result, expected) that returns True, False or the text of what is wrong.
        poison: Spoils the output before the launches that are checked. Unless given, whatever
            `result` reads from the device is poisoned.
        baselines: Trials that are timed and checked in turn with this one. Each gives a column
            `<name>_seconds`, and one named "sequence" gives `speedup`.
        passes: Passes over the data in one launch. Times, bytes and flops are then per pass.
        queues: The queues to wait for, where that is not all of the device's.
        facts: Further columns. `work` is the amount of calibrated work, if there is one.
        observe: Returns further columns, once the output has been checked.

    Example:
        gs.Trial(launch=launch, result=output, expected=2 * x, bytes_moved=2 * x.nbytes)
    """

    launch: Callable[[], object]
    result: Callable[[], Any]
    expected: Any
    bytes_moved: float | None = None
    flops: float | None = None
    reset: Callable[[], object] | None = None
    check: float | str | Callable[[Any, Any], bool | str] | None = None
    poison: Callable[[], object] | None = None
    baselines: dict[str, "Trial"] = field(default_factory=dict)
    passes: int = 1
    queues: Sequence[Any] | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    observe: Callable[[], dict[str, Any]] = dict

    def __post_init__(self) -> None:
        for name in ("launch", "result", "reset", "poison", "observe"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or name in ("launch", "result")):
                raise TypeError(f"Trial's {name} must be a function, not {type(value).__name__}")
        for name in ("bytes_moved", "flops"):
            value = getattr(self, name)
            if value is not None and not 0 < value < float("inf"):
                raise ValueError(f"Trial's {name} must be a positive number, not {value}")
        if isinstance(self.check, RealNumber) and not 0 <= float(self.check) < 1:
            raise ValueError(f"Trial's check is a tolerance from 0 to below 1, not {self.check}")
        self.poison = self.poison or getattr(self.result, "poison", None)


@dataclass
class Study:
    """A function from a device and one value per axis to a Trial, with the sweep to run it over.

    Args:
        plan: Gives a profile's cases as grids. Values that the user names replace those of the
            first grid, and only filter the later ones: extras that are too slow to cross with all.
        tidy: Refuses a case that makes no sense, or blanks an axis that does not apply to it.
        trim: Given a case, the run's settings and the study's records so far, says why the
            profile leaves the case out after all.
        columns: The columns that its frame has even when no case ran, each with its unit.
        figures: The formulas that add columns to a measured case's row.
        package: Where its `reading` and `plots` are, if it has any.
    """

    name: str
    build: Callable[..., Trial]
    axes: Mapping[str, Axis]
    plan: Callable[[str, "DeviceInfo"], Iterable[Grid]]
    tidy: Callable[[Case], Case] = dict
    trim: Callable[[Case, Mapping[str, Any], Sequence[Row]], str | None] | None = None
    columns: Mapping[str, Unit] = field(default_factory=dict)
    figures: Callable[[Row, "Rounds"], Row] | None = None
    package: str | None = None

    @property
    def units(self) -> dict[str, Unit]:
        return {name: axis.unit for name, axis in self.axes.items()} | dict(self.columns)


@dataclass
class BuildInWorker:
    """Stands for a function that needs OpenCL, which only the worker imports."""

    module: str
    function: str

    def __call__(self, device: object, **case: object) -> Trial:
        return getattr(import_module(self.module), self.function)(device, **case)


def study_in(package: str, **parts: Any) -> Study:
    """The study that a package is named after. Its `trial` module has a function of that name."""
    name = package.rpartition(".")[2]
    return Study(name, BuildInWorker(f"{package}.trial", name), package=package, **parts)


def study(misuse: object = None, /, **defaults: object) -> Callable[[Callable[..., Trial]], Study]:
    """Turn a function into a study. Each keyword is an axis with its default values.

    Example:
        @gs.study(count=[1000, 100_000])
        def mine(device, count):
            ...
            return gs.Trial(launch=launch, result=read_back, expected=answer)

        gs.run(mine)
    """

    if misuse is not None:
        raise StudyError(
            "gs.study takes axes as keywords: write @gs.study() or @gs.study(n=[1, 2])."
        )

    def define(build: Callable[..., Trial]) -> Study:
        if not build.__name__.isidentifier():
            raise StudyError("A study takes its name from its function: write it with def.")
        if taken := RESERVED & defaults.keys():
            raise StudyError(f'"{min(taken)}" is a name that gpu-study uses. Rename that axis.')
        try:
            inspect.signature(build).bind("device", **defaults)
        except TypeError as error:
            wanted = ", ".join(["device", *defaults])
            raise StudyError(f"{build.__name__} must take ({wanted}): {error}.") from None
        axes = {name: axis_like(name, values) for name, values in defaults.items()}
        grid = {name: axes[name].parse(name, values) for name, values in defaults.items()}
        return Study(build.__name__, build, axes, lambda profile, info: [grid])

    return define


def axis_like(name: str, typed: object) -> Axis:
    if isinstance(typed, list | tuple) and any(isinstance(one, list | tuple) for one in typed):
        raise StudyError(f"The values of axis {name} must be single ones. Give each part an axis.")
    values = listed(typed)
    if any(isinstance(value, bool) for value in values):
        return Choice([False, True])
    if all(isinstance(value, Integral) for value in values):
        return Count(least=1 if all(value > 0 for value in values) else -(2**40))
    if all(isinstance(value, RealNumber) for value in values):
        return Count() if all(value >= 1000 and value % 1 == 0 for value in values) else Real()
    if name == "size":  # such as "4K": of bytes or of elements, so it gets no unit
        return Size(unit="")
    if not all(isinstance(value, str) for value in values):
        raise StudyError(f"The values of axis {name} must be all numbers or all text.")
    return Choice(values)
