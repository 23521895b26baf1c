"""How a later run of a call differs from the first."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphwidget.capture.core.op_keys import Key
from graphwidget.capture.reruns.runs import Run
from graphwidget.model import Node, Value
from graphwidget.model.edits import EDIT_OP
from graphwidget.tensors import KeptTensor, Stats, Tensor

# The order of a sum alone moves a mean or a spread by up to this share of the largest element.
_SUMMING = 1e-6
# What kernels that add in any order may do, by the bits of the type.
_ROUNDING = {"float64": 1e-9, "complex128": 1e-9, "float32": 1e-4, "complex64": 1e-4}
_NARROW_ROUNDING = 2e-2
# Whether a recording notices such a write depends on what it keeps.
_UNSEEN_WRITE = "external_write"
_NOUNS = {"input": "input", "parameter": "weight", "constant": "constant"}


def changed_leaf(first: Node, now: Tensor) -> str | None:
    """A sentence about an input or a weight that does not hold what it held."""
    before, subject = first.output.tensor, f"the {_NOUNS[first.kind]} {first.name!r}"
    if before.description[:3] != now.description[:3]:
        return f"{subject} was {_type_text(before)} and is now {_type_text(now)}"
    states = {before.state, now.state}
    if states == {"live"} and before.description.address == now.description.address:
        return None
    if states <= {"kept", "live"}:
        is_same = _same_elements(before, now)
    elif before.state == "changed" and before.stats is None:
        return f"{subject} has been written to"
    else:
        is_same = "absent" in states or gap(before, now) == 0
    return None if is_same else f"{subject} has changed"


def changed_checksum(first: Run, later: Run) -> str | None:
    now = {later.keys[node]: checksum for node, checksum in later.checksums.items()}
    for node, checksum in first.checksums.items():
        if is_given(first, node) and now.get(first.keys[node], checksum) != checksum:
            return f"the {_NOUNS[node.kind]} {node.name!r} has changed"
    return None


def is_given(run: Run, leaf: Node) -> bool:
    """A constant without a name, or the argument of a loop's body, may follow from an edit."""
    if leaf.kind == "input":
        return not (leaf.cluster and any(cluster.is_body for cluster in leaf.cluster.lineage()))
    return not run.leaf_names[leaf].startswith("constant")


def gap(first: Tensor, now: Tensor) -> float:
    """The largest difference of statistics and previews, as a share of the largest element."""
    a, b = first.stats, now.stats
    if a is None or b is None:
        return 0.0 if a is b else math.inf
    if (a.nan, a.inf) != (b.nan, b.inf):
        return math.inf
    if a.min is None or b.min is None:
        return 0.0
    scale = max(abs(a.min), abs(a.max or 0)) or 1.0
    low, high, mean, std = (abs(x - y) / scale for x, y in zip(_four(a), _four(b), strict=True))
    gaps = [low, high, *(summed for summed in (mean, std) if summed > _SUMMING)]
    if (corner := first.preview) is not None and (other := now.preview) is not None:
        with np.errstate(all="ignore"):
            apart = np.abs(corner.astype(complex) - other.astype(complex))
        gaps.append(float(np.nanmax(apart, initial=0)) / scale)
    if a.zeros != b.zeros:
        gaps.append(abs(a.zeros - b.zeros) / math.prod(now.description.shape or ()))  # type: ignore[arg-type]
    return float(max(gaps))


def rounding_of(tensor: Tensor) -> float:
    dtype = tensor.description.dtype or ""
    return _ROUNDING.get(dtype, _NARROW_ROUNDING if "float" in dtype else 0.0)


def changed_code(first: Run, later: Run) -> str | None:
    """The first op that is new, gone or called otherwise. What follows a new edit may differ."""
    for name, is_training in later.modes.items():
        if first.modes.get(name, is_training) != is_training:
            return f"{name or 'the model'} is now in {'training' if is_training else 'eval'} mode"
    earlier = {key: node for node, key in first.keys.items()}
    gone = (node for node in _ops(first) if first.keys[node] in earlier)
    for node in _ops(later):
        old = earlier.pop(later.keys[node], None)
        if old is None:
            if node.op == EDIT_OP:
                return _changed_setting(later, earlier)
            return f"the call now runs {_place(node)}, which it did not"
        for name, argument in node.raw_attrs.items():
            was = old.raw_attrs.get(name, "unset")
            if repr(was) != repr(argument):
                return f"{_place(old)} now has {name}={argument!r}, where it had {was!r}"
        if _operands(first, old) != _operands(later, node):
            skipped = next(gone, old)
            if skipped.id < old.id:
                return f"the call no longer runs {_place(skipped)}"
            return f"{_place(old)} now reads other values"
    missing = next(gone, None)
    return None if missing is None else f"the call no longer runs {_place(missing)}"


def _changed_setting(later: Run, earlier: dict[Key, Node]) -> str | None:
    """Past an edit, branches and sizes may follow it, and so may a number that Python has read."""
    for node in () if later.reads_numbers() else _ops(later):
        old = earlier.get(later.keys[node])
        if old is None or old.source != node.source or node.op == EDIT_OP:
            continue
        for name, argument in node.raw_attrs.items():
            was = old.raw_attrs.get(name)
            if type(was) is type(argument) is float and repr(was) != repr(argument):
                return f"{_place(old)} now has {name}={argument!r}, where it had {was!r}"
    return None


def _ops(run: Run) -> Iterator[Node]:
    ops = (node for node in run.keys if node.kind == "op" and node.op != _UNSEEN_WRITE)
    return iter(sorted(ops, key=lambda node: node.id))


def _operands(run: Run, node: Node) -> list[tuple[Key, int]]:
    def origin(value: Value) -> Value:
        producer = value.producer
        return origin(producer.inputs[0]) if producer.op == _UNSEEN_WRITE else value

    return [(run.keys.get(value.producer), value.index) for value in map(origin, node.inputs)]


def _place(node: Node) -> str:
    inside = f" in {node.cluster.path}" if node.cluster else ""
    return f"{node.op}{inside}" + (f" ({node.source})" if node.source else "")


def _type_text(tensor: Tensor) -> str:
    shape, dtype, device = tensor.description[:3]
    return f"{dtype}{list(shape or ())} on {device}"


def _four(stats: Stats) -> tuple[Any, ...]:
    return dataclasses.astuple(stats)[:4]


def _same_elements(a: Tensor, b: Tensor) -> bool:
    if isinstance(a, KeptTensor) and isinstance(b, KeptTensor) and a.array is b.array:
        return True
    x, y = a.read(), b.read()
    if x is None or y is None:
        return False
    return bool(np.array_equal(x, y) or (x.dtype.kind in "fc" and np.array_equal(x, y, True)))
