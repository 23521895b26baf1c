"""New nodes and values, which only the editor asks for.

A part sends each assignment to its editor, and going round that field by field takes ten times as
long as a plain assignment. So it is filled in as a subclass that sends none, then changes class.
"""

from collections.abc import Sequence
from typing import Any

from graphwidget.model.parts import Cluster, Kind, Node, Owner, Source, Value
from graphwidget.tensors import Tensor


class _OpenNode(Node):
    __slots__ = ()
    __setattr__ = object.__setattr__


class _OpenValue(Value):
    __slots__ = ()
    __setattr__ = object.__setattr__


def new_node(
    graph: Owner,
    id: int,
    name: str,
    op: str,
    kind: Kind,
    inputs: tuple[Value, ...],
    tensors: Sequence[Tensor],
    cluster: Cluster | None,
    attrs: dict[str, Any],
    source: Source | None,
) -> Node:
    """With an output for each of `tensors`."""
    node: Node = _OpenNode()
    node.graph, node.id, node.name, node.op, node.kind = graph, id, name, op, kind
    node.inputs, node.cluster, node.raw_attrs, node.source = inputs, cluster, attrs, source
    node.annotations = node.backend = node.overwrites = None
    node.bodies, node.marked = (), False
    if len(tensors) == 1:
        node.outputs = (_new_value(node, 0, name, tensors[0]),)
    else:
        node.outputs = _new_values(node, tensors)
    node.__class__ = Node
    return node


def _new_values(producer: Node, tensors: Sequence[Tensor]) -> tuple[Value, ...]:
    return tuple(_new_value(producer, i, f"{producer.name}:{i}", t) for i, t in enumerate(tensors))


def _new_value(producer: Node, index: int, name: str, tensor: Tensor) -> Value:
    value: Value = _OpenValue()
    value.producer, value.index, value.name, value.tensor = producer, index, name, tensor
    value.annotations = value.grad_tensor = None
    value.readers = ()
    value.__class__ = Value
    return value
