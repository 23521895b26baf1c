"""Which operand of a failed op has the wrong shape, and where it got it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from graphwidget.analysis.diagnoses.run import Run
from graphwidget.analysis.diagnoses.values import known_shape
from graphwidget.analysis.ops import Category
from graphwidget.model import Node, Value


class OddShape(NamedTuple):
    operand: Value
    origin: Node
    expectation: str


class _Suspect(NamedTuple):
    operand: Value
    axis: int | None
    """None if the whole shape is in question."""


def odd_shape(run: Run, node: Node) -> OddShape | None:
    operands = [value for value in node.inputs if known_shape(value) is not None]
    data = [value for value in operands if value.producer not in run.from_weights] or operands
    if not data:
        return None
    if (taken := _taken_by_layer(run, node, data[0])) is not None:
        return OddShape(data[0], _origin(run, _Suspect(data[0], taken[0])), taken[1])
    said = run.error_text.partition(": ")[2].splitlines()[0].rstrip(".")
    if node.kind == "statement":  # A check's message tells which argument it refused.
        got = said.rpartition("got")[2]
        data.sort(key=lambda v: ", ".join(map(str, v.shape or "?")) not in got)
    if len(operands) == 1 or node.kind == "statement":
        # A reshape that asks for the wrong sizes is itself the place to fix, as often as not.
        is_own = node.kind == "op"
        return OddShape(data[0], node if is_own else _origin(run, _Suspect(data[0], None)), said)
    suspects = _disagreeing(run, node, operands)
    origins = {s.operand: _origin(run, s) for s in suspects if s.operand in data}
    if not origins:
        return None
    # What the model computed is more likely wrong than what it was given.
    odd = max(
        origins, key=lambda v: (origins[v].kind == "op", origins[v].kind == "input", origins[v].id)
    )
    others = dict.fromkeys(str(list(v.shape or ())) for v in operands if v.shape != odd.shape)
    expectation = f"it does not fit {' and '.join(others)}" if others else said
    return OddShape(odd, origins[odd], expectation)


def _taken_by_layer(run: Run, node: Node, data: Value) -> tuple[int | None, str] | None:
    """The axis that a layer's weights prescribe, if the operand has it wrong."""
    shape = data.shape or ()
    weights = [
        v.shape for v in node.inputs if v is not data and v.producer.kind != "input" and v.shape
    ]
    if not weights or not shape:
        return None
    weight, name = weights[0], run.meanings.get(node, (None, ""))[1]
    if run.is_a(node, Category.CONVOLUTION):
        if len(shape) not in (len(weight), len(weight) - 1):
            return None, f"it needs {len(weight)} axes, with the batch and the channels first"
        groups = node.raw_attrs.get("groups", 1)
        axis, wanted = 1 - len(weight), weight[0] if "transpose" in name else weight[1] * groups
    elif name == "linear":
        # Paddle's weights have the input's axis first, which the size of the bias shows.
        axis, wanted = -1, weight[0] if weights[1:] == [weight[-1:]] else weight[-1]
    elif name == "addmm" and data is node.inputs[1]:
        axis, wanted = -1, weights[-1][0]
    elif name in ("layernorm", "rmsnorm"):
        axis, wanted = -1, weight[-1]
    elif run.is_a(node, Category.NORMALIZATION) and len(shape) > 1:
        axis, wanted = 1, weight[0]
    else:
        return None
    axis %= len(shape)
    if shape[axis] == wanted:
        return None
    return axis, f"it needs {wanted} on axis {axis}, not {shape[axis]}"


def _disagreeing(run: Run, node: Node, operands: list[Value]) -> list[_Suspect]:
    shapes = [value.shape or () for value in operands]
    if run.is_a(node, "matmul", "dot", "dotgeneral") and len(operands) == 2 and all(shapes):
        inner = max(len(shapes[1]) - 2, 0)
        if shapes[0][-1] != shapes[1][inner]:
            return [_Suspect(operands[0], len(shapes[0]) - 1), _Suspect(operands[1], inner)]
    if run.is_a(node, "crossentropy", "nllloss") and all(shapes[:2]):
        return [_Suspect(v, 0 if shapes[0][0] != shapes[1][0] else None) for v in operands[:2]]
    free = (
        node.raw_attrs.get("dim", node.raw_attrs.get("axis", 0))
        if run.is_a(node, "concat")
        else None
    )
    rank = max(map(len, shapes))
    is_strict = run.is_a(node, Category.JOIN, Category.LOSS)
    if is_strict and len(set(map(len, shapes))) > 1:
        return _minority([_Suspect(v, None) for v in operands], list(map(len, shapes)))
    for axis in range(-1, -rank - 1, -1):
        having = [v for v in operands if len(v.shape or ()) >= -axis]
        having = [v for v in having if is_strict or (v.shape or ())[axis] != 1]
        sizes = [(v.shape or ())[axis] for v in having]
        if len(set(sizes)) > 1 and free not in (axis, axis + rank):
            return _minority([_Suspect(v, axis + len(v.shape or ())) for v in having], sizes)
    return [_Suspect(value, None) for value in operands]


def _minority(suspects: list[_Suspect], sizes: Sequence[object]) -> list[_Suspect]:
    counts = Counter(sizes)
    fewest = min(counts.values())
    return [s for s, size in zip(suspects, sizes, strict=True) if counts[size] == fewest]


def _origin(run: Run, suspect: _Suspect) -> Node:
    """The last op that set the shape, or the size of the axis."""
    value, axis = suspect
    while (node := value.producer).kind == "op" and not _sets_size(run, node, axis):
        shape = value.shape or ()
        earlier = [v for v in node.inputs if v.producer.id < node.id and v.shape is not None]
        earlier = [v for v in earlier if v.producer not in run.from_weights]
        for operand in earlier:
            before = operand.shape or ()
            if before == shape:
                value = operand
                break
            if (
                axis is not None
                and (place := _same_axis(run, node, before, shape, axis)) is not None
            ):
                value, axis = operand, place
                break
        else:
            break
    return value.producer


def _sets_size(run: Run, node: Node, axis: int | None) -> bool:
    """A layer's weights set the number of its features, even where its operand has as many."""
    if axis is None or not run.is_layer(node):
        return False
    is_conv = run.is_a(node, Category.CONVOLUTION)
    return axis == (1 if is_conv else len(node.output.shape or ()) - 1)


def _same_axis(
    run: Run, node: Node, before: tuple[object, ...], after: tuple[object, ...], axis: int
) -> int | None:
    """The operand's axis that the op handed on unchanged as `axis`."""
    if run.is_a(node, Category.TRANSPOSE):
        return None
    if run.is_a(node, Category.RESHAPE):
        # Of a reshape, only the axes before or after those that it changes.
        if before[: axis + 1] == after[: axis + 1]:
            return axis
        tail = axis - len(after)
        return len(before) + tail if before[tail:] == after[tail:] else None
    places = [axis] if len(before) == len(after) else [len(before) + axis - len(after), axis]
    return next((p for p in places if 0 <= p < len(before) and before[p] == after[axis]), None)
