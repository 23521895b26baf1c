"""What happens to an exception that the traced code raises."""

import sys

from graphwidget.capture.core.op_call import OpCall
from graphwidget.errors import InvalidValueError

KEEP_HINT = 'To see the graph up to the op that raised, call trace(..., errors="keep").'


def message_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


class NoGradientError(InvalidValueError):
    """A fault of the traced code, unlike a wrong argument of `trace`, so its graph is of use."""


class Failures:
    """The calls that raised. One becomes a node only if nothing catches its exception."""

    def __init__(self) -> None:
        self._calls: list[tuple[BaseException, OpCall]] = []

    def note(self, error: BaseException, call: OpCall) -> None:
        """The first report of an exception is the innermost."""
        self._forget_all_but(error)
        if not self._calls or self._calls[-1][0] is not error:
            self._calls.append((error, call))

    def call_behind(self, error: BaseException) -> OpCall | None:
        self._forget_all_but(error)
        return self._calls[0][1] if self._calls else None

    def clear(self) -> None:
        self._calls.clear()

    def _forget_all_but(self, error: BaseException) -> None:
        """Keeps the exceptions that `error` was explicitly raised from."""
        chain = {id(error)}
        while error.__cause__ is not None and id(error := error.__cause__) not in chain:
            chain.add(id(error))
        self._calls = [entry for entry in self._calls if id(entry[0]) in chain]


def add_note(error: BaseException, note: str) -> None:
    """Python 3.10 has no `add_note`."""
    error.__dict__["__notes__"] = [*getattr(error, "__notes__", ()), note]


def add_keep_hint(error: BaseException) -> None:
    if KEEP_HINT in getattr(error, "__notes__", ()):
        return
    add_note(error, KEEP_HINT)
    # Python 3.10 prints no notes. Some exceptions, like KeyError, give their argument a meaning.
    is_message = len(error.args) == 1 and isinstance(error.args[0], str)
    if sys.version_info < (3, 11) and is_message and str(error) == error.args[0]:
        error.args = (f"{error}\n{KEEP_HINT}",)
