"""What each value's axes mean. js/src/protocol/meanings.ts is the mirror."""

import re
from typing import Any, NamedTuple

from graphwidget.analysis import ops
from graphwidget.analysis.attention import is_fused_attention
from graphwidget.analysis.axes import axes_of_graph
from graphwidget.model import Graph, Value, graph_of
from graphwidget.view.frame import Frame
from graphwidget.view.wire.packet import Table, pack

COLORS = 3
CAUSAL_MODEL = re.compile("ForCausalLM|LMHeadModel(?<!WithLMHeadModel)|ForConditionalGeneration")
# An image is normalized or padded by a few ops at most before its first convolution.
MOST_PREPARING_OPS = 16


class Scores(NamedTuple):
    axis: int
    kind: str
    is_next: bool = False


class Image(NamedTuple):
    color: int
    rows: int
    columns: int
    filters: int | None = None


class Meaning(NamedTuple):
    names: tuple[str | None, ...]
    labelled: tuple[bool, ...]
    holds_tokens: bool
    scores: Scores | None
    image: Image | None
    has_attention: bool


def encode_meanings(frame: Frame) -> bytes:
    meanings: Table[Meaning] = Table()
    rows = [meanings.add(meaning_of(value)) for value in frame.values]
    return pack({"meanings": [_fields(meaning) for meaning in meanings.items()], "rows": rows})


def meaning_of(value: Value) -> Meaning:
    axes = axes_of_graph(graph_of(value))
    names = axes.names(value)
    labelled = tuple([axes.has_labels(value, axis) for axis in range(len(names))])
    scores = axes.scores(value)
    return Meaning(
        names,
        labelled,
        axes.holds_tokens(value),
        Scores(*scores, _predicts_next(graph_of(value)))
        if scores
        else _attention_scores(value, names),
        _image(value, names) if COLORS in (value.shape or ()) else None,
        value.index == 0 and is_fused_attention(value.producer),
    )


def _fields(meaning: Meaning) -> dict[str, Any]:
    scores = meaning.scores
    return {
        "names": meaning.names,
        "labelled": meaning.labelled,
        "holdsTokens": meaning.holds_tokens,
        "scores": scores and {"axis": scores.axis, "kind": scores.kind, "isNext": scores.is_next},
        "image": meaning.image and meaning.image._asdict(),
        "hasAttention": meaning.has_attention,
    }


def _predicts_next(graph: Graph) -> bool:
    def is_causal() -> bool:
        fused = filter(None, map(ops.attention, graph.nodes))
        return bool(CAUSAL_MODEL.search(graph.name)) or any(each.is_causal for each in fused)

    return graph.editor.cached(_predicts_next, is_causal)


def _attention_scores(value: Value, names: tuple[str | None, ...]) -> Scores | None:
    """The softmax of attention that is written out op by op."""
    node, last = value.producer, len(names) - 1
    if names[-2:] != ("token", "token") or ops.meaning(node).name != "softmax":
        return None
    return Scores(last, "attention") if ops.axes_of(node) == (last,) else None


def _image(value: Value, names: tuple[str | None, ...]) -> Image | None:
    """Three channels are colours only before the first layer, and in that layer's filters."""
    shape = value.shape or ()
    image = None
    if {"channel", "height", "width"} <= set(names) and _is_from_outside(value):
        image = Image(*map(names.index, ("channel", "height", "width")))
    elif value.producer.kind in ("parameter", "constant"):
        image = _filters(value)
    return image if image and shape[image.color] == COLORS else None


def _filters(weight: Value) -> Image | None:
    for reader in weight.consumers:
        convolution = ops.convolution(reader)
        if not convolution or convolution.weight is not weight or convolution.is_transposed:
            continue
        filters, color, spatial = convolution.weight_layout
        if len(spatial) == 2 and _is_from_outside(convolution.input):
            return Image(color, spatial[0], spatial[1], filters)
    return None


def _is_from_outside(value: Value) -> bool:
    """Whether it is an input, or follows from inputs without a layer that mixes channels."""
    pending = [value.producer]
    for _ in range(MOST_PREPARING_OPS):
        if not pending:
            break
        node = pending.pop()
        if ops.category(node) in (ops.Category.CONVOLUTION, ops.Category.PRODUCT):
            return False
        pending += [operand.producer for operand in node.inputs]
    return not pending and value.producer.kind != "parameter"
