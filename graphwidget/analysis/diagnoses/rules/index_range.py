"""An id, a class or an index that lies outside what it selects from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run, path
from graphwidget.analysis.diagnoses.values import is_integer, known_shape, unmoved
from graphwidget.analysis.diagnoses.wording import finding, title
from graphwidget.analysis.ops import Category, argument, selection
from graphwidget.model import Node, Value

_PICKING = (Category.EMBEDDING, Category.GATHER, "getitem", "onehot", "crossentropy", "nllloss")
_PLACING = ("scatter", "scatteradd", "scatterreduce", "indexadd", "indexcopy", "indexfill")
_SAYS_SO = re.compile(r"index (-?\d+ )?(is )?out of (bounds|range)", re.IGNORECASE)
_REMEDIES = {
    "id": "Make the table as large as the vocabulary or the longest sequence, or mend the ids.",
    "class": "Classes count from 0, and the last layer needs one result for each.",
    "index": "Look at where the index is made, and at the axis that it is used on.",
}


class _Lookup(NamedTuple):
    indices: Value
    size: int
    noun: str
    lowest: int = 0
    ignored: int | None = None


def check(run: Run) -> Iterator[Finding]:
    lacks_numbers = False
    for node in run.ops(*_PICKING, *_PLACING):
        for lookup in _lookups(run, node):
            stats = lookup.indices.stats
            lacks_numbers |= stats is None
            if stats is None or stats.min is None or stats.max is None:
                continue
            is_outside = stats.min < lookup.lowest or stats.max >= lookup.size
            if is_outside and (found := _described(run, node, lookup, stats.min, stats.max)):
                yield found
                return
    if run.failed is not None and run.failed.kind == "op" and _SAYS_SO.search(run.error_text):
        said = run.error_text.partition(": ")[2].splitlines()[0].rstrip(".")
        operands = (value.producer for value in run.failed.inputs)
        text = f"{title(run.failed)} is given an index that is out of range: {said}."
        yield finding("error", run.failed, text, _REMEDIES["index"], related=operands)
    elif lacks_numbers:
        raise NoEvidenceError("The numbers of some indices are unknown.")


def _described(run: Run, node: Node, lookup: _Lookup, low: float, high: float) -> Finding | None:
    indices, size, noun, lowest, ignored = lookup
    source = unmoved(indices)
    name = (source if source.shape == indices.shape else indices).name
    if (data := indices.data) is not None:
        bad = ((data < lowest) | (data >= size)) & (data != ignored)
        if not bad.any():
            return None
        place = [int(i) for i in np.unravel_index(bad.argmax(), bad.shape)]
        count = f" ({bad.sum():,} of {bad.size:,} are out of range)" if bad.sum() > 1 else ""
        what = f"{data[tuple(place)]} at position {place} of {name!r}{count}"
    elif outside := [n for n in (high, low) if not lowest <= n < size and n != ignored]:
        what = f"{outside[0]} in {name!r}"
    else:
        return None
    device = indices.device or "cpu"
    is_cause = node is run.failed or (run.failed is not None and not device.startswith("cpu"))
    return finding(
        "error" if is_cause else "warning",
        node,
        f"{title(node)} is given the {noun} {what}, but the size is {size}, so the last valid "
        f"{noun} is {size - 1}.",
        "" if is_cause else "Nothing raised, so its result there is wrong or undefined.",
        _REMEDIES[noun],
        related=[*path(source.producer, node), *(value.producer for value in node.inputs)],
    )


def _lookups(run: Run, node: Node) -> list[_Lookup]:
    name, attrs = run.meanings[node].name, node.raw_attrs
    indices = next(filter(is_integer, node.inputs[1:] + node.inputs[:1]), None)
    shape = known_shape(node.inputs[0]) if node.inputs else None
    if indices is None or shape is None or str(attrs.get("mode")).lower() in ("clip", "wrap"):
        return []
    if name == "onehot":
        count = attrs.get("num_classes", -1)
        # JAX documents a row of zeros for a class that is out of range.
        return [_Lookup(indices, count, "class")] if count > 0 and node is run.failed else []
    if name in ("crossentropy", "nllloss"):
        if not shape or (len(shape) > 2 and "ignore_index" not in attrs):
            return []
        ignored = attrs.get("ignore_index", -100)
        # Paddle and MindSpore pass the ignored class by position.
        lowest = 0 if "ignore_index" in attrs else -(2**63)
        return [_Lookup(indices, shape[min(1, len(shape) - 1)], "class", lowest, ignored)]
    if run.is_a(node, Category.EMBEDDING):
        table = next((known_shape(v) for v in node.inputs if not is_integer(v)), None)
        return [_Lookup(next(filter(is_integer, node.inputs)), table[0], "id")] if table else []
    if "dim" in attrs and name in ("takealongaxis", *_PLACING) and shape:
        return [_Lookup(indices, shape[argument(node, "dim")], "index")]
    if name == "takealongaxis" and type(axis := attrs.get("axis")) is int:
        return [_Lookup(indices, shape[axis], "index", -shape[axis])]
    return _subscripts(node, shape)


def _subscripts(node: Node, shape: tuple[int, ...]) -> list[_Lookup]:
    if (chosen := selection(node)) is None or chosen[0] is not node.inputs[0]:
        return []
    index = [item for item in chosen[1] if item is not None]
    if any(isinstance(item, Value) and not is_integer(item) for item in index):
        return []  # A mask takes up several axes.
    dots = next((i for i, item in enumerate(index) if item is ...), len(index))
    axes = [i if i < dots else i - len(index) for i in range(len(index))]
    return [
        _Lookup(item, shape[axis], "index", 0 if "dim" in node.raw_attrs else -shape[axis])
        for item, axis in zip(index, axes, strict=True)
        if isinstance(item, Value) and -len(shape) <= axis < len(shape)
    ]
