"""Keeps a failure of ours from ending the user's training."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from graphwidget.capture.core.failures import message_of
from graphwidget.capture.core.frames import package_of_frame, stack


class Shield:
    """Turns exceptions into warnings, one for each place and type."""

    def __init__(self) -> None:
        self.first_failure: str | None = None
        self._warned: set[tuple[str, type]] = set()

    @contextmanager
    def __call__(self, job: str, step: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.first_failure = self.first_failure or message_of(error)
            if (job, type(error)) not in self._warned:
                self._warned.add((job, type(error)))
                warn(
                    f"graphwidget could not {job} step {step}, and training goes on. "
                    f"{message_of(error)}"
                )


def warn(message: str) -> None:
    """Warn at the line of the user's code that led here."""
    packages = map(package_of_frame, stack())
    level = sum(1 for _ in takewhile(("graphwidget", "torch", "contextlib").__contains__, packages))
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=level + 1)
    except RuntimeWarning:  # The user's filters make errors of warnings.
        print(f"RuntimeWarning: {message}", file=sys.stderr)
