"""Plain code has no modules, so each call of one of the user's functions is a cluster."""

from types import FrameType
from typing import Any

from graphwidget.capture.core.frames import package_of_frame, stack
from graphwidget.capture.core.introspection import is_library
from graphwidget.capture.core.scopes import Scope

_MAX_DEPTH = 12


class CallStack:
    def __init__(self) -> None:
        self.base: FrameType | None = None
        """The frame that calls the traced function."""
        self.object_names: dict[int, str] = {}
        self._open: list[Scope] = []

    def scopes(self) -> list[Scope]:
        frames: list[FrameType] = []
        for frame in stack():
            if frame is self.base:
                return self.scopes_of(frames[::-1])
            if not is_library(package_of_frame(frame)):
                frames.append(frame)
        return []  # The traced function has returned.

    def scopes_of(self, frames: list[FrameType]) -> list[Scope]:
        """`frames` are the user's, from the traced function inwards."""
        named = [frame for frame in frames[1:] if not frame.f_code.co_name.startswith("<")]
        known = {scope.key: scope for scope in self._open}
        scopes, outer = [], _receiver(frames[0]) if frames else None
        for frame in named[:_MAX_DEPTH]:
            receiver = _receiver(frame)
            if receiver is None or receiver is not outer:
                scopes.append(known.get(frame) or self._scope(frame, receiver, outer))
            outer = outer if receiver is None else receiver
        self._open = scopes
        return scopes

    def _scope(self, frame: FrameType, receiver: Any, outer: Any) -> Scope:
        if receiver is None:
            return Scope(frame.f_code.co_name, key=frame)
        class_name = type(receiver).__name__
        path = self.object_names.get(id(receiver)) or class_name
        return Scope(path.removeprefix(f"{self.object_names.get(id(outer))}."), class_name, frame)


def _receiver(frame: FrameType) -> Any:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None
