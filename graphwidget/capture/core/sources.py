"""The line of the user's code behind an op."""

import linecache
import sys
import traceback
from types import FrameType
from typing import Any

from graphwidget.capture.core.compat import frame_at
from graphwidget.capture.core.frames import package_of_frame
from graphwidget.model import Source

_PLUMBING = ("graphwidget", "contextlib", "functools")


class SourceFinder:
    """Skips the frames of graphwidget and of the given top-level packages."""

    def __init__(self, *packages: str) -> None:
        self._hidden = frozenset((*_PLUMBING, *packages))
        self._is_users: dict[str, bool] = {}
        self._sources: dict[tuple[str, int], Source] = {}

    def here(self) -> Source | None:
        """The innermost line of the user's code on the current stack."""
        frame = self.frame()
        return None if frame is None else self.at(frame.f_code.co_filename, frame.f_lineno)

    def show_here_as(self, source: Source | None) -> None:
        """In a second run, the line that asked for it stands for the line that called the model."""
        if source is not None and (frame := self.frame()) is not None:
            self._sources[frame.f_code.co_filename, frame.f_lineno] = source

    def frame(self, own: int = 1) -> FrameType | None:
        """`own` is how many of the callers are known to be graphwidget's."""
        frame: FrameType | None = frame_at(own).f_back
        while frame is not None:
            file = frame.f_code.co_filename
            is_users = self._is_users.get(file)
            if is_users is None:
                is_users = self._is_users[file] = package_of_frame(frame) not in self._hidden
            if is_users:
                return frame
            frame = frame.f_back
        return None

    def of_error(self, error: BaseException) -> Source | None:
        """The innermost line of the user's code that an exception has passed."""
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if package_of_frame(frame) not in self._hidden:
                return self.at(frame.f_code.co_filename, line)
        return None

    def at(self, file: str, line: int) -> Source:
        """The text is read now: a notebook's cell may be edited before anyone looks."""
        source = self._sources.get((file, line))
        if source is None:
            source = Source(_cell_name(file) or file, line, linecache.getline(file, line).strip())
            self._sources[file, line] = source
        return source


def _cell_name(file: str) -> str | None:
    """Such as `Cell In[3]`, as in IPython's tracebacks. A cell's file is only a hash."""
    ipython = sys.modules.get("IPython")
    compiler: Any = getattr(ipython and ipython.get_ipython(), "compile", None)
    words = compiler.format_code_name(file) if hasattr(compiler, "format_code_name") else None
    return " ".join(words) if words else None
