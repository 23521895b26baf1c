"""Which of its arguments a NumPy call writes to."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphwidget.capture.core.operands import parameter_names

# Calls that write to their first argument and return nothing.
_WRITERS = frozenset(
    (
        *("copyto", "put", "place", "putmask", "fill_diagonal", "put_along_axis", "shuffle"),
        *("fill", "itemset", "setfield"),
    )
)
_WRITING_METHODS = tuple(getattr(np.ndarray, name) for name in ("sort", "partition", "resize"))


def written_by(
    op: str, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, Any]:
    """The operand that a call changes in place, and what it was given as `out`. Either is None."""
    # Some methods state no signature, and share that of the function of their name.
    names = parameter_names(function) or parameter_names(vars(np).get(op))
    named = {**dict(zip(names, args, strict=False)), **kwargs}
    in_place = (
        op in _WRITERS
        or op.endswith(".at")
        or function in _WRITING_METHODS
        or named.get("overwrite_input")
        or (op == "nan_to_num" and not named.get("copy", True))
        or (op == "byteswap" and any((*args[1:], *kwargs.values())))
    )
    first = next(iter((*args, *kwargs.values())), None)
    return first if in_place else None, named.get("out")
