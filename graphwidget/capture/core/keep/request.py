"""What the user passed as `keep=`."""

from collections.abc import Callable, Iterable
from typing import Any

from graphwidget.errors import InvalidTypeError
from graphwidget.model import Node

Keep = tuple[str, ...] | Callable[[Node], object]


def checked_keep(keep: Any) -> Keep | None:
    if keep is None or callable(keep):
        return keep  # type: ignore[no-any-return]
    patterns = tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise InvalidTypeError(
                "keep must be a glob, a list of globs or a function of a Node, "
                f"got {type(pattern).__name__}."
            )
    return patterns
