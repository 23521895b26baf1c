"""Where a step stands among the modules of its model."""

from collections.abc import Iterable
from typing import NamedTuple

from graphwidget.input_limits import check_limit


class Level(NamedTuple):
    path: str
    label: str
    class_name: str | None = None
    call: int = 0
    """Tells apart the calls of one module, where the file does."""
    is_container: bool = False
    """It holds modules, as a ModuleList does, but is never called itself."""


Scope = tuple[Level, ...]


def nested_scope(labels: Iterable[str], outer: Scope = ()) -> Scope:
    """One level per label, each with the dotted path of those before it."""
    levels = list(outer)
    for label in filter(None, labels):
        check_limit("nesting", len(levels) + 1)
        levels.append(Level(f"{levels[-1].path}.{label}" if levels else label, label))
    return tuple(levels)


def shared_scope(first: Scope, second: Scope) -> Scope:
    """The innermost scope around both."""
    for depth, (ours, theirs) in enumerate(zip(first, second, strict=False)):
        if ours != theirs:
            return first[:depth]
    return first[: len(second)]
