"""Options and axes from a YAML file, and what the command line lays over them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from ..axes import fold
from ..errors import StudyError, hint
from ..options import OPTIONS
from ..studies import BUILT_IN, NAMES

IN_A_FILE = ["studies", *(name for name in OPTIONS if name not in ("resume", "axes", "progress"))]
SHAPES: dict[str, Any] = {"env": (dict, "NAME: value lines"), "studies": ((str, list), "a list")}
LARGEST_FILE = 1 << 20


def pairs(typed: Iterable[str], what: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for one in typed:
        name, equals, value = (part.strip() for part in one.partition("="))
        if not equals:
            raise StudyError(f'"{one}" has no "=". Write {what}.')
        if name in found:
            raise StudyError(f"{name} is given twice. Write {what}.")
        found[name] = value
    return found


class TextLoader(yaml.BaseLoader):
    """Leaves every value as text, so that it means what it means on the command line."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [fold(key.value) for key, _ in node.value]
        if len(set(names)) < len(names):
            raise yaml.YAMLError(f"{max(names, key=names.count)} is given twice")
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.SequenceNode) and not all(
            isinstance(item, yaml.ScalarNode) for item in node.value
        ):
            raise yaml.YAMLError(
                f"the list on line {node.start_mark.line + 1} must hold plain values"
            )
        return node


def read_params(path: Path) -> dict[str, Any]:
    """Options, axes for every study that has them, and a mapping of axes under a study's name."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise StudyError(f"{path} is larger than {LARGEST_FILE:,} bytes.")
        content = yaml.load(path.read_bytes(), TextLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise StudyError(f"Cannot read {path}: {error}") from None
    if not isinstance(content, dict):
        raise StudyError(f"{path} must hold lines such as `size: 4K, 4M`.")
    axes = {axis for study in BUILT_IN.values() for axis in study.axes}
    options: dict[str, Any] = {"axes": {}}
    for typed, value in content.items():
        name = fold(typed)
        if value in ("", "null", "~") and name in (*IN_A_FILE, *NAMES, *axes):
            continue
        if name in IN_A_FILE:
            kind, wanted = SHAPES.get(name, (str, "one value"))
            if not isinstance(value, kind):
                raise StudyError(f"{path}: {name} must be {wanted}.")
            options[name] = value
        elif name in NAMES:
            if not isinstance(value, dict):
                raise StudyError(f"{path}: below {name} go its axes, such as `size: 4K`.")
            options["axes"] |= {f"{name}.{axis}": values for axis, values in value.items()}
        elif name in axes or "." in name:
            options["axes"][name] = value
        else:
            known = [*IN_A_FILE, *sorted(axes)]
            raise StudyError(
                f'{path}: unknown name "{typed}".{hint(name, known + NAMES)} Choose from: '
                f"{', '.join(known)}, or a study's name with its axes below it."
            )
    return options


def merged(
    params: Path | None, axis: Iterable[str], env: Iterable[str], **given: Any
) -> dict[str, Any]:
    """What the command line names wins over the file."""
    options = read_params(params) if params else {"axes": {}}
    typed = pairs(axis, "-a size=4K,4M")
    named = {fold(name) for name in typed}
    options["axes"] = {
        name: values
        for name, values in options["axes"].items()
        if not named & {fold(name), fold(name.rpartition(".")[2])}
    } | typed
    options["env"] = (options.get("env") or {}) | pairs(env, "-e NAME=VALUE")
    return options | {name: value for name, value in given.items() if value not in (None, ())}
