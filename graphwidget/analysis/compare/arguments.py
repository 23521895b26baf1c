"""The arguments, other than tensors, in which two ops differ."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from graphwidget.model import Node

# These say how a number is stored, or where, rather than what is computed.
INCIDENTAL = ("dtype", "device", "fp32_precision")

_DTYPE = re.compile(r"(torch\.)?(b?float|complex)\d+\w*")
_AXES = ("dim", "dim0", "dim1", "axis")
# The result's shape shows any change of these that matters.
_WITHOUT_EFFECT = ("inplace", "size", "shape", "non_blocking", "copy", "requires_grad")
_LARGEST = (65504.0, 3.3895313892515355e38, 3.4028234663852886e38, 1.7976931348623157e308)
_SMALLEST = (2.0**-14, 2.0**-126, 2.0**-1022)
_MOST_SHOWN = 40


class Change(NamedTuple):
    name: str
    before: Any
    after: Any
    """None where the argument was not given."""

    def __str__(self) -> str:
        return f"{self.name} changed from {_shown(self.before)} to {_shown(self.after)}"

    def is_rounding(self, tolerance: float) -> bool:
        """As of a number that the program took from a tensor."""
        pair = self.before, self.after
        if not all(isinstance(x, float) for x in pair):
            return False
        return any(map(_is_from_tensor, pair)) and math.isclose(*pair, rel_tol=tolerance)

    def may_be_spelling(self, node: Node) -> bool:
        """Whether both may say the same, as a default does that one run spells out."""
        if self.before is None or self.after is None or self.name in _WITHOUT_EFFECT:
            return True
        if self.name in _AXES and type(self.before) is type(self.after) is int:
            ranks = [len(value.shape or ()) for value in (*node.inputs[:1], node.output)]
            return abs(self.before - self.after) in ranks
        return bool(_plain(self.before, merge=True) == _plain(self.after, merge=True))


def changed_arguments(theirs: Node, ours: Node) -> list[Change]:
    """All but those that only follow from the dtype or the device."""
    names = dict.fromkeys([*theirs.attrs, *ours.attrs])
    changes = (Change(name, theirs.attrs.get(name), ours.attrs.get(name)) for name in names)
    return [
        change
        for change in changes
        if change.name not in INCIDENTAL
        and _plain(change.before) != _plain(change.after)
        and not all(x is None or _DTYPE.fullmatch(str(x)) for x in change[1:])
        and not (_is_limit(change) and theirs.output.dtype != ours.output.dtype)
    ]


def _is_from_tensor(number: float) -> bool:
    """A float32 with more digits than anyone writes."""
    return float(np.float32(min(abs(number), 1e38))) == abs(number) != float(f"{abs(number):.7g}")


def _is_limit(change: Change) -> bool:
    """Such as `finfo(dtype).min`."""
    before, after = change.before, change.after
    if not (isinstance(before, float) and isinstance(after, float)) or (before < 0) != (after < 0):
        return False
    return any(abs(before) in limits and abs(after) in limits for limits in (_LARGEST, _SMALLEST))


def _plain(argument: Any, merge: bool = False) -> Any:
    """Something that `==` can compare. `merge` takes `(2, 2)` for `2`."""
    if isinstance(argument, np.ndarray | np.generic):
        argument = argument.tolist()
    if isinstance(argument, tuple | list):
        items = [_plain(item, merge) for item in argument]
        return items[0] if merge and items and items.count(items[0]) == len(items) else items
    if isinstance(argument, dict):
        return {key: _plain(item, merge) for key, item in argument.items()}
    if isinstance(argument, int | float | str | None) and argument == argument:
        return argument
    return repr(argument)


def _shown(argument: Any) -> str:
    text = "its default" if argument is None else " ".join(repr(argument).split())
    return text if len(text) <= _MOST_SHOWN else f"{text[: _MOST_SHOWN - 3]}..."
