"""Which values hold token ids, and which hold scores for words or classes."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from graphwidget.analysis import ops
from graphwidget.analysis.axes.dims import Dim
from graphwidget.analysis.axes.flow import Flow
from graphwidget.analysis.axes.tokens import Tokens, handed_on, is_integer
from graphwidget.analysis.ops import Category
from graphwidget.model import Node, Value

# A bias, a temperature, a soft cap or a mask leaves logits logits.
_ADJUSTING = ("add", "sub", "mul", "div", "scale", "tanh", "where", "maskedfill", "logsoftmax")
_COMPUTING = (Category.PRODUCT, Category.CONVOLUTION)


class Scores(NamedTuple):
    axis: int
    kind: Literal["logits", "probabilities"]


def token_values(flow: Flow, tokens: Tokens, is_vocabulary: Callable[[Dim], bool]) -> set[Value]:
    found = {*tokens.inputs, *tokens.looked_up}
    targets = [
        node.inputs[1]
        for value, axis in flow.scored
        for node in value.readers
        if ops.category(node) is Category.LOSS and is_vocabulary(flow.of(value)[axis])
    ]
    while targets:
        if (value := targets.pop()) not in found and is_integer(value):
            found.add(value)
            targets += handed_on(value.producer)[:1]
    for node in flow.order:
        if results := [value for value in node.outputs if node.inputs and is_integer(value)]:
            data = [value for value in handed_on(node) if is_integer(value) and value.shape]
            is_handed = any(value in found for value in data) and all(
                value in found or value not in flow.dependent for value in data
            )
            if is_handed or _picks_words(flow, node, is_vocabulary):
                found.update(results)
    return found


def _picks_words(flow: Flow, node: Node, is_vocabulary: Callable[[Dim], bool]) -> bool:
    kind, name = ops.meaning(node)
    before = flow.of(node.inputs[0])
    if name == "multinomial":
        return bool(before) and is_vocabulary(before[-1])
    is_picking = kind is Category.SORT or name in ("argmax", "argmin", "max", "min")
    axes = ops.axes_of(node) if is_picking else None
    return axes is not None and len(axes) == 1 and is_vocabulary(before[axes[0]])


def score_values(
    flow: Flow, results: set[Value], name_of: Callable[[Dim], str | None]
) -> dict[Value, Scores]:
    """`results` are logits unless an op says otherwise."""
    found: dict[Value, Scores] = {}
    for node in flow.order:
        value = node.output
        if value not in flow.dependent or "float" not in (value.dtype or ""):
            continue
        axes = [i for i, dim in enumerate(flow.of(value)) if name_of(dim) in ("vocab", "class")]
        if len(axes) != 1:
            continue
        kind, name = ops.meaning(node)
        before = {found[operand].kind for operand in node.inputs if operand in found}
        if name == "softmax":
            if ops.axes_of(node) == (axes[0],):
                found[value] = Scores(axes[0], "probabilities")
        elif ops.moves_elements(node) and len(before) == 1:
            found[value] = Scores(axes[0], before.pop())
        elif (
            kind in _COMPUTING
            or (before == {"logits"} and name in _ADJUSTING)
            or (
                value in results
                and not before
                and kind is not Category.ACTIVATION
                and name != "div"
            )
        ):
            found[value] = Scores(axes[0], "logits")
    return found
