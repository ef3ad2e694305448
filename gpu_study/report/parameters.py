"""A notebook's parameters: which names they have, whether one is misspelt, and who set them."""

import ast
import re
from collections.abc import Iterable
from typing import TypeGuard

from IPython import get_ipython
from IPython.display import display

from ..errors import hint, unknown
from ..options import OPTIONS, THRESHOLD
from .blocks import Block
from .outputs import in_report

PARAMETERS = ["run", *(name for name in OPTIONS if name not in ("axes", "progress"))]
DEFAULTS = dict.fromkeys([*PARAMETERS, "base", "new", "runs"]) | {"threshold": THRESHOLD}
INJECTED = "# Parameters\n"  # how papermill begins the cell that it injects


def show(blocks: Iterable[Block]) -> None:
    """In a notebook only. A report says these things once, in places of its own."""
    if get_ipython() and not in_report():
        display(*blocks)


def assigned_names(code: str) -> list[str]:
    """The names that a cell sets with a plain `name = value`."""
    try:
        body = ast.parse(code).body
    except SyntaxError:
        return []
    targets: list[ast.expr] = [node.target for node in body if isinstance(node, ast.AnnAssign)]
    targets += [target for node in body if isinstance(node, ast.Assign) for target in node.targets]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def cells_run() -> list[str]:
    shell = get_ipython()
    return shell.history_manager.input_hist_parsed if shell else []


def injected_names() -> list[str]:
    injected = [cell for cell in cells_run() if cell.startswith(INJECTED)]
    return [name for cell in injected for name in assigned_names(cell)]


def written_names(known: Iterable[str]) -> list[str] | None:
    """The names in the parameters cell as it was last run, or None if no such cell has run.

    A kernel is not told a cell's tags. The parameters cell is the last one that sets at least
    three known names. A name that the cell only uses to work out another is left out.
    """
    for cell in reversed(cells_run()):
        names = assigned_names(cell)
        if len({*names} & {*known}) >= 3 and not cell.startswith(INJECTED):
            read = {node.id for node in ast.walk(ast.parse(cell)) if is_read(node)}
            return [name for name in names if name in known or name not in read]
    return None


def is_read(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def check_parameters(known: Iterable[str], strict: bool = False) -> None:
    """Refuse a misspelt parameter, typed in the parameters cell or given to papermill.

    Unless `strict`, the cell may also set names that are nothing like a known one.
    """
    known = list(known)
    if in_report():  # it sets every parameter itself
        return
    written = [name for name in written_names(known) or [] if strict or hint(name, known)]
    for name in [*injected_names(), *written]:
        if name not in known and not name.startswith("_"):
            raise unknown("parameter", name, known)


def with_defaults(cell: str, axes: Iterable[str]) -> str:
    """A parameters cell with our parameters and the axes unset. Other lines stay."""
    defaults = dict.fromkeys(axes) | DEFAULTS
    try:
        statements = list(map(ast.unparse, ast.parse(cell).body))
    except SyntaxError:  # half typed, such as `size = 4K`
        statements = [f"{name} = None" for name in re.findall(r"^(\w+) *=", cell, re.MULTILINE)]
    lines = []
    for statement in statements:
        ours = [name for name in assigned_names(statement) if name in defaults]
        lines += [f"{name} = {defaults[name]!r}" for name in ours] or [statement]
    return "\n".join(lines)
