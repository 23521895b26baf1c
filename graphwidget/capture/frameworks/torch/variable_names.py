"""The name that the user's code has for an object."""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from graphwidget.capture.core.frames import package_of_frame, stack
from graphwidget.capture.frameworks.torch import compat

_FRAMES = 3
_HIDDEN = sys.stdlib_module_names - {"__main__"} | {"torch", "graphwidget"}


def variable_name(target: object) -> str | None:
    names = (name for name, value in _variables() if value is target and name != "self")
    return next(names, None)


def owner_of(part: object) -> Any:
    """The largest module in reach that holds a layer or weight which has no variable itself.

    A method's `self` counts in any case, so that its loop's `layer` does not name the layers.
    """
    is_named = variable_name(part) is not None
    owner, largest = None, 0
    for name, value in _variables():
        if compat.is_built(value) and value is not part and (name == "self" or not is_named):
            parts = set(map(id, chain(value.modules(), value.parameters())))
            if id(part) in parts and len(parts) > largest:
                owner, largest = value, len(parts)
    return owner


def _variables() -> Iterator[tuple[str, Any]]:
    """Those of the nearest frames, from the inside out."""
    frames = islice((frame for frame in stack() if package_of_frame(frame) not in _HIDDEN), _FRAMES)
    scopes = [scope for frame in frames for scope in (frame.f_locals, frame.f_globals)]
    for scope in scopes:
        for name, value in list(scope.items()):
            if name.isidentifier() and name[0] != "_":
                yield name, value
