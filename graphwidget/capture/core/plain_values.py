"""An op's other arguments, as values that can be shown and saved and that keep nothing alive."""

import enum
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_EXACT = frozenset((type(None), bool, int, float, complex, str))
_MAX_ITEMS = 256
_MAX_DEPTH = 8
_MAX_TEXT = 200
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def plain(value: Any, convert: Callable[[Any], Any] | None = None, _depth: int = 0) -> Any:
    """`value` in terms of None, bool, int, float, complex, str, tuple, list, dict and slice.

    `convert` sees each other object first, such as a framework's array or dtype, and returns a
    plain value or NotImplemented. What remains becomes its name or its short text.
    """
    if type(value) in _EXACT:
        return value
    if _depth == _MAX_DEPTH or value is Ellipsis:
        return "..."
    if isinstance(value, tuple | list):
        items = [plain(item, convert, _depth + 1) for item in value[:_MAX_ITEMS]]
        if len(value) > _MAX_ITEMS:
            items.append(f"... {len(value) - _MAX_ITEMS:,} more")
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, slice):
        return slice(*plain((value.start, value.stop, value.step), convert, _depth))
    if isinstance(value, Mapping):
        return {str(key): plain(item, convert, _depth + 1) for key, item in value.items()}
    converted = NotImplemented if convert is None else convert(value)
    return _plain_object(value) if converted is NotImplemented else converted


def _plain_object(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.generic) and type(value.item()) in _EXACT:
        return value.item()
    kind: Any
    for kind in (int, float, complex, str):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, np.dtype):
        return str(value)
    name = getattr(value, "__name__", None)
    # Without addresses, two runs of the same code have equal attributes.
    text = name if isinstance(name, str) else _ADDRESS.sub("", repr(value))
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 3]}..."
