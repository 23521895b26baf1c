"""The name that the user's code has for an object."""

import sys
from collections.abc import Iterator, Mapping
from itertools import chain
from types import FrameType
from typing import Any

import torch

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
        is_module = issubclass(type(value), torch.nn.Module) and hasattr(value, "_modules")
        if is_module and value is not part and (name == "self" or not is_named):
            parts = set(map(id, chain(value.modules(), value.parameters())))
            if id(part) in parts and len(parts) > largest:
                owner, largest = value, len(parts)
    return owner


def _variables() -> Iterator[tuple[str, Any]]:
    """Those of the nearest frames, from the inside out."""
    frame: FrameType | None = sys._getframe(1)
    scopes: list[Mapping[str, object]] = []
    while frame is not None and len(scopes) < 2 * _FRAMES:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _HIDDEN:
            scopes += [frame.f_locals, frame.f_globals]
        frame = frame.f_back
    for scope in scopes:
        for name, value in list(scope.items()):
            if name.isidentifier() and name[0] != "_":
                yield name, value
