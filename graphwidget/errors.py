"""The errors that the package raises itself."""

import difflib
from collections.abc import Iterable


class GraphWidgetError(Exception):
    """Base of every error that graphwidget raises itself."""


class UnknownNameError(GraphWidgetError, KeyError):
    """A node, cluster or attribute that does not exist."""

    # KeyError would print the message in quotes.
    __str__ = Exception.__str__


class InvalidValueError(GraphWidgetError, ValueError):
    """An argument of the right type that cannot be used."""


class InvalidTypeError(GraphWidgetError, TypeError):
    """An argument of the wrong type."""


class MissingExtraError(GraphWidgetError, ImportError):
    """An optional dependency that is not installed."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names closest to a mistyped one, or nothing."""
    close = difflib.get_close_matches(name, list(known)[:5000], n=3)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
