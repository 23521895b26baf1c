"""A model file's program, in terms that no format owns."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from graphwidget.formats.program.scopes import Scope
from graphwidget.input_limits import check_limit
from graphwidget.model import Source
from graphwidget.tensors import Description, Tensor

StoredKind = Literal["parameter", "constant"]
Task: TypeAlias = Generator["Task", None, None]
"""Work on one block. It yields the work on a nested block, and resumes when that is done."""


@dataclass(eq=False, slots=True)
class Slot:
    """A value. One with a `kind` is held by the file, and gets its node where it is first read."""

    name: str
    tensor: Tensor = field(default_factory=lambda: Tensor(Description()))
    kind: StoredKind | None = None
    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Step:
    op: str
    name: str | None
    inputs: list[Slot]
    outputs: list[Slot]
    scope: Scope | None = None
    """Within the step's block. None lets its neighbours decide."""
    attrs: dict[str, Any] = field(default_factory=dict)
    bodies: list[Block] = field(default_factory=list)
    overwrites: int | None = None
    source: Source | None = None


@dataclass(eq=False, slots=True)
class Block:
    """The main graph, or a body. Steps may read the slots of the blocks around theirs."""

    label: str
    arguments: list[Slot] = field(default_factory=list)
    stored: list[Slot] = field(default_factory=list)
    """The weights and constants to show even if nothing reads them."""
    steps: list[Step] = field(default_factory=list)
    results: list[Slot] = field(default_factory=list)
    result_names: list[str] = field(default_factory=list)


def stored_kind(description: Description) -> StoredKind:
    """Most formats do not say what was trained. Scalars, sizes and masks were not."""
    is_index = description.dtype in ("int64", "bool", "string")
    return "constant" if is_index or not description.shape else "parameter"


def run_nested(task: Task) -> None:
    """Run a task and all that it yields, depth first, on a stack that is not Python's."""
    stack = [task]
    while stack:
        inner = next(stack[-1], None)
        if inner is None:
            stack.pop()
        else:
            check_limit("nesting", len(stack))
            stack.append(inner)
