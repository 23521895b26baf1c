"""The name that the user's code has for an object."""

import sys
from collections.abc import Mapping
from types import FrameType

_FRAMES = 3
_HIDDEN = sys.stdlib_module_names - {"__main__"} | {"torch", "graphwidget"}


def variable_name(target: object) -> str | None:
    """Looks through the nearest frames, from the inside out."""
    frame: FrameType | None = sys._getframe(1)
    scopes: list[Mapping[str, object]] = []
    while frame is not None and len(scopes) < 2 * _FRAMES:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _HIDDEN:
            scopes += [frame.f_locals, frame.f_globals]
        frame = frame.f_back
    for scope in scopes:
        for name, value in list(scope.items()):
            if value is target and name.isidentifier() and name[0] != "_" and name != "self":
                return name
    return None
