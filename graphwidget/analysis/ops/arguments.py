"""An op's arguments by what they mean.

The same argument is a named attribute in PyTorch, `arg1` in Paddle and a constant operand in ONNX.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from graphwidget.analysis.ops.table import Category, meaning, short_name
from graphwidget.model import Node, Value

P = ParamSpec("P")
T = TypeVar("T")

# What reading an argument raises if it is of another form than expected.
MISMATCH = (ValueError, TypeError, IndexError, KeyError, ArithmeticError, StopIteration)

_AXIS = ("dim", "axis", "dims", "axes", "dimension", "dimensions")
_ORDER = ("dims", "axes", "perm", "permutation", "axis")
_POSITIONAL = re.compile(r"arg(\d+)")
_MOST_ELEMENTS = 64


def or_none(read: Callable[P, T]) -> Callable[P, T | None]:
    """A file may hold anything, so arguments that make no sense give None."""

    @wraps(read)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return read(*args, **kwargs)
        except MISMATCH:
            return None

    return guarded


def operand(node: Node, position: int) -> Value | None:
    """The array at this position of the call, counting those left out and plain arguments."""
    attrs = node.attrs
    skipped = {int(match[1]) for key in attrs if (match := _POSITIONAL.fullmatch(key))}
    if "absent_inputs" in attrs:
        skipped.update(attrs["absent_inputs"])
    index = position - sum(other < position for other in skipped)
    return None if position in skipped or index >= len(node.inputs) else node.inputs[index]


def argument(node: Node, *names: str, position: int | None = None, default: Any = None) -> Any:
    """The argument with one of these names or else at `position`, where it may be a small array.

    Raises ValueError if it is an array whose elements are not at hand.
    """
    attrs = node.attrs
    for name in names if position is None else (*names, f"arg{position}"):
        if name in attrs:
            return default if attrs[name] is None else attrs[name]
    given = None if position is None else operand(node, position)
    return default if given is None else elements(given)


def elements(value: Value) -> Any:
    """A small array as a number or a list. Raises ValueError if it is large or was not kept."""
    sizes = [size if isinstance(size, int) else math.inf for size in value.shape or ()]
    if math.prod(sizes) > _MOST_ELEMENTS or (data := value.data) is None:
        raise ValueError(f"The elements of {value.name} are not at hand.")
    return data.tolist()


def rank(value: Value) -> int:
    """Raises TypeError if it is unknown."""
    if value.shape is None:
        raise TypeError(f"The rank of {value.name} is unknown.")
    return len(value.shape)


def integers(given: Any) -> tuple[int, ...]:
    """An integer or several, as a tuple. Raises TypeError for anything else."""
    items = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(type(item) is int for item in items):
        raise TypeError(f"Expected integers, got {given!r}.")
    return items


def from_front(axes: Any, count: int) -> tuple[int, ...]:
    """Axes without negative ones. Raises IndexError for one that `count` axes do not have."""
    return tuple(range(count)[axis] for axis in integers(axes))


def fits(expected: Sequence[Any], value: Value) -> bool:
    """Whether `value` may have this shape. A symbolic or unknown size fits any."""
    shape = value.shape
    return shape is None or (
        len(shape) == len(expected)
        and all(
            a == b or type(a) is not int or type(b) is not int
            for a, b in zip(expected, shape, strict=True)
        )
    )


@or_none
def axes_of(node: Node) -> tuple[int, ...] | None:
    """The axes that an op works along, counted from the front; None if it does not say.

    For reductions, softmax, cumulative ops, sorts, joins, splits, gathers, `flip`, `roll`,
    `squeeze` and `repeat_interleave` they are the first array's. For `stack` and `unsqueeze` they
    are the result's.
    """
    kind, name = meaning(node)
    if kind is Category.REDUCTION:
        return _reduced(node, name)
    # PyTorch joins an empty vector to an array of any rank.
    counts_result = name in ("concat", "stack", "unsqueeze")
    count = rank(node.output if counts_result else data_operands(node)[0])
    given: Any
    if kind is Category.SOFTMAX:
        given = argument(node, *_AXIS, position=1, default=-1)
    elif kind is Category.SORT:
        is_top = name == "topk"
        given = argument(node, *_AXIS, position=2 if is_top else None, default=-1)
    elif kind is Category.JOIN:
        given = _joined(node, name, count)
    elif kind is Category.SPLIT:
        given = _split(node, name)
    elif kind is Category.GATHER:
        given = _gathered(node)
    elif name in ("roll", "repeatinterleave"):
        given = argument(node, *_AXIS, position=2, default=0 if count == 1 else None)
    elif kind is Category.CUMULATIVE or name in ("flip", "squeeze", "unsqueeze"):
        given = argument(node, *_AXIS, "squeeze_dims", position=1)
    else:
        return None
    return None if given is None else from_front(given, count)


def data_operands(node: Node) -> tuple[Value, ...]:
    """The operands whose elements a join, split or other move hands on. The rest steer it."""
    inputs = node.inputs
    if meaning(node).category is Category.JOIN:
        return inputs[:-1] if _ends_with_axis(node) else inputs
    return inputs[1:2] if node.op == "SPLIT" else inputs[:1]


@or_none
def permutation(node: Node) -> tuple[int, ...] | None:
    """For a transposition, the operand's axis that each axis of the result is."""
    kind, name = meaning(node)
    if kind is not Category.TRANSPOSE:
        return None
    source = node.inputs[0]
    order = list(range(rank(source)))
    if name == "movedim":
        moved = from_front(argument(node, "source", position=1), len(order))
        places = from_front(argument(node, "destination", position=2), len(order))
        order = [axis for axis in order if axis not in moved]
        for place, axis in sorted(zip(places, moved, strict=True)):
            order.insert(place, axis)
    else:
        given = (-2, -1) if name == "mt" else _listed_axes(node)
        axes = from_front(given, len(order))
        # Of a matrix, (0, 1) is a swap only where the op's parameters say so.
        if len(axes) == 2 and (name != "transpose" or len(order) > 2 or _names_a_pair(node)):
            order[axes[0]], order[axes[1]] = axes[1], axes[0]
        else:
            order = list(axes) or order[::-1]
    shape = source.shape or ()
    is_whole = sorted(order) == list(range(len(shape)))
    return tuple(order) if is_whole and fits([shape[i] for i in order], node.output) else None


def _names_a_pair(node: Node) -> bool:
    return "dim0" in node.attrs or short_name(node.op) == "transposeext"


def _listed_axes(node: Node) -> Any:
    attrs = node.attrs
    for pair in (("dim0", "dim1"), ("axis0", "axis1"), ("axis1", "axis2"), ("arg1", "arg2")):
        if all(key in attrs for key in pair) and "arg3" not in attrs:
            return [attrs[key] for key in pair]
    if "arg3" in attrs:
        return [attrs[key] for key in attrs if _POSITIONAL.fullmatch(key)]
    return argument(node, *_ORDER, position=1, default=())


def _reduced(node: Node, name: str) -> tuple[int, ...] | None:
    shape = node.inputs[0].shape or ()
    count = rank(node.inputs[0])
    position = 2 if name == "norm" and not node.op.startswith("Reduce") else 1
    given = argument(node, *_AXIS, position=position, default=0 if node.op == "ArgMax" else ())
    axes = from_front(given, count) or tuple(range(count))
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    dropped = [size for axis, size in enumerate(shape) if axis not in axes]
    return axes if fits(kept, node.output) or fits(dropped, node.output) else None


def _ends_with_axis(node: Node) -> bool:
    """As Paddle's files write `concat`."""
    inputs = node.inputs
    is_stated = any(key in node.attrs for key in (*_AXIS, "arg1"))
    if is_stated or node.op != "concat" or len(inputs) < 2:
        return False
    return inputs[-1].producer.kind == "constant" and inputs[-1].shape == (1,)


def _joined(node: Node, name: str, count: int) -> Any:
    if name in ("hstack", "vstack"):
        return int(name == "hstack" and count > 1) if count == rank(node.output) else None
    if _ends_with_axis(node):
        return elements(node.inputs[-1])
    return argument(node, *_AXIS, "arg1", default=0)


def _split(node: Node, name: str) -> Any:
    if name == "unbind":
        return argument(node, *_AXIS, position=1, default=0)
    if node.op == "SPLIT":
        return elements(node.inputs[0])
    if short_name(node.op) == "splitwithnum" and len(node.inputs) == 2:
        return elements(node.inputs[1])
    # MindSpore's primitive takes the axis, then the count. Others take them the other way round.
    if argument(node, "arg2") == len(node.outputs) and type(argument(node, "arg1")) is int:
        before, after = node.inputs[0].shape or (), node.output.shape or ()
        changed = [i for i, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]
        return changed if len(changed) == 1 else None
    return argument(node, *_AXIS, position=2, default=0)


def _gathered(node: Node) -> Any:
    if short_name(node.op) == "gatherd":
        return argument(node, *_AXIS, position=1)
    # NumPy's `take` without an axis works on the flattened array.
    is_flat = short_name(node.op).startswith("take") and rank(node.inputs[0]) > 1
    return argument(node, *_AXIS, position=2, default=None if is_flat else 0)
