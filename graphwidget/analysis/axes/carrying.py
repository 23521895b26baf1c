"""Hands what the user said about one run's axes to another run of the same code."""

from graphwidget.analysis.axes.graph_axes import axes_of_graph
from graphwidget.model import Value
from graphwidget.model.facts import AXES, CLASSES, INPUT_TOKENS, VOCABULARY
from graphwidget.model.facts.axes import GivenAxes
from graphwidget.model.store import GraphStore


def carry_axes(old: GraphStore, new: GraphStore, *, same_inputs: bool = True) -> None:
    """Without `same_inputs`, the labels of an input's axes stay behind: they were that batch's."""
    for words in (VOCABULARY, CLASSES):
        words.set(new, words.of(new) or words.of(old))
    INPUT_TOKENS.set(new, INPUT_TOKENS.of(new) or INPUT_TOKENS.of(old))
    for value in (value for node in old.nodes for value in node.outputs if value.annotations):
        if (given := AXES.of(value)) is None or (twin := _twin(value, new)) is None:
            continue
        labels = dict(given.labels or {})
        for axis, name in enumerate(given.names):
            if name in labels and (
                (twin.shape or ())[axis] != len(labels[name])
                or (not same_inputs and axes_of_graph(old).comes_from_input(value, axis))
            ):
                del labels[name]
        AXES.set(twin, GivenAxes(given.names, labels or None))


def _twin(value: Value, graph: GraphStore) -> Value | None:
    node = value.producer
    other = graph.editor.by_name.get(node.name)
    if other is None or (other.op, len(other.outputs)) != (node.op, len(node.outputs)):
        return None
    if (other.cluster and other.cluster.path) != (node.cluster and node.cluster.path):
        return None
    twin = other.outputs[value.index]
    return twin if len(twin.shape or ()) == len(value.shape or ()) else None
