"""The ops that only move elements, applied to NumPy arrays of the caller's choice."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.structure import plain_name
from graphwidget.model import Node

Array = NDArray[Any]

# What NumPy raises for arguments that mean something else in the op's own framework.
MISMATCH = (ValueError, TypeError, IndexError, KeyError, ArithmeticError, StopIteration)

_SAME_ORDER = frozenset(
    "view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze expand_dims "  # noqa: SIM905
    "contiguous clone detach alias data identity to type type_as astype cast convert_element_type "
    "float double half bfloat16 cpu cuda".split()
)
_BROADCASTS = frozenset(("expand", "expand_as", "broadcast_to"))
_JOINS = frozenset(("cat", "concat", "concatenate", "stack"))
_SPLITS = frozenset(("split", "split_with_sizes", "chunk", "tensor_split", "unbind"))


def moves_elements(node: Node) -> bool:
    name = plain_name(node)
    return any(name in names for names in (_SAME_ORDER, _BROADCASTS, _JOINS, _SPLITS, _OTHERS))


def moved_operands(node: Node) -> int:
    """How many operands, from the first, give elements. The rest give indices or a shape."""
    return len(node.inputs) if plain_name(node) in _JOINS else 1


def rearranged(node: Node, operands: Sequence[Any]) -> list[Array] | None:
    """The op's results for these operands, or None if its arguments are not understood."""
    name = plain_name(node)
    shapes: list[Any] = [value.shape for value in node.outputs]
    try:
        if name in _SAME_ORDER:
            results = [operands[0].reshape(shapes[0])]
        elif name in _BROADCASTS:
            results = [np.broadcast_to(operands[0], shapes[0])]
        elif name in _JOINS:
            results = [_joined(node, operands)]
        elif name in _SPLITS:
            axis = _axis(node)
            sizes = [1 if name == "unbind" else shape[axis] for shape in shapes]
            parts = np.split(operands[0], np.cumsum(sizes[:-1], dtype=int), axis)
            results = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        else:
            results = [np.asarray(_OTHERS[name](node, *operands))]
    except MISMATCH:
        return None
    return results if [result.shape for result in results] == shapes else None


def index_of(node: Node, tensors: Iterator[Any]) -> Any:
    """The index of a `getitem` or `setitem`, with `tensors` in the places of its own."""

    def restored(item: Any) -> Any:
        if isinstance(item, slice):
            return slice(restored(item.start), restored(item.stop), restored(item.step))
        if isinstance(item, tuple | list):
            return type(item)([restored(part) for part in item])
        if item == "...":
            return ...
        return _required(next(tensors)) if isinstance(item, str) else item

    if "index" in node.attrs:
        return restored(node.attrs["index"])
    # An index of tensors alone leaves no attribute.
    count = len(node.inputs) - 1 - (plain_name(node) == "setitem" and "value" not in node.attrs)
    return tuple([_required(next(tensors)) for _ in range(count)])


def _required(index: Any) -> Any:
    if index is None:
        raise ValueError("The index was not kept.")
    return index


def _axis(node: Node) -> Any:
    return node.attrs.get("dim", node.attrs.get("axis", 0))


def _joined(node: Node, operands: Sequence[Array]) -> Array:
    if plain_name(node) == "stack":
        return np.stack(operands, _axis(node))
    # PyTorch joins an empty vector to anything, as key-value caches do at first.
    return np.concatenate([part for part in operands if part.size], _axis(node))


def _transposed(node: Node, x: Array) -> Array:
    attrs = node.attrs
    if "dim0" in attrs:
        return x.swapaxes(attrs["dim0"], attrs["dim1"])
    orders = [attrs[key] for key in ("dims", "axes", "perm", "permutation") if key in attrs]
    if attrs and not orders:
        raise KeyError("dims")
    return x.transpose(*orders[:1])


def _narrowed(node: Node, x: Array) -> Array:
    front = x.swapaxes(0, _axis(node))[node.attrs["start"] :]
    return front[: node.attrs["length"]].swapaxes(0, _axis(node))


def _gathered(node: Node, x: Array, index: Array) -> Array:
    places: list[Array] = list(np.indices(index.shape, sparse=True))
    places[node.attrs["dim"]] = index
    return x[tuple(places)]


_OTHERS: dict[str, Callable[..., Any]] = {
    "getitem": lambda node, x, *indices: x[index_of(node, iter(indices))],
    "transpose": _transposed,
    "permute": _transposed,
    "t": lambda _, x: x.T,
    "mt": lambda _, x: x.swapaxes(-1, -2),
    "movedim": lambda node, x: np.moveaxis(x, node.attrs["source"], node.attrs["destination"]),
    "narrow": _narrowed,
    "select": lambda node, x: np.moveaxis(x, _axis(node), 0)[node.attrs["index"]],
    "index_select": lambda node, x, index: x.take(_required(index), _axis(node)),
    "gather": lambda node, x, index: _gathered(node, x, _required(index)),
}
