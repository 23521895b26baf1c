"""The two files of Paddle's `backward(dump_backward_graph_path=...)`: tensors are edge labels."""

import re

from graphwidget.formats.dot.document import Document, Edge
from graphwidget.formats.dot.dumps.flow import Doubt, Flow, Result, Step, require_plain, shape_of
from graphwidget.formats.dot.dumps.paddle import has_paddles_names
from graphwidget.formats.dot.labels import label_lines
from graphwidget.model import Graph
from graphwidget.tensors import Description

_LABEL = re.compile(r"(\w+)\n(Ptr|GradNode): (0x[0-9a-f]+)")
_TENSOR = re.compile(r"(?:Place\(([\w:]+)\)\n)?(\w+) ?\[([-0-9, ]*)\]")

_SEVERAL_RESULTS = re.compile(r".*(Split|Unbind|Unstack|Meshgrid|Tensors|Svd|Qr|Eig|Rnn|PyLayer).*")

_FORWARD_NOTE = (
    "Paddle draws this graph from the backward pass, so it lacks operands that need no gradient. "
    "Edges of one type from one op are taken to be one value."
)


def read(document: Document) -> Graph | None:
    if not has_paddles_names(document):
        return None
    steps: dict[str, Step] = {}
    passes = set()
    # Nodes are numbered from the loss towards the leaves.
    for name in sorted(document.nodes, key=lambda name: (len(name), name)):
        label = _LABEL.fullmatch("\n".join(label_lines(name, document.nodes[name])))
        if not label:
            return None
        steps[name] = Step(name, "op", label[1], attrs={"grad_node": label[3]})
        passes.add(label[2])
    if passes == {"Ptr"}:
        return _backward(document, steps)
    return _forward(document, steps) if passes == {"GradNode"} else None


def _backward(document: Document, steps: dict[str, Step]) -> Graph:
    """Each edge is a gradient of its own."""
    for number, edge in enumerate(document.edges):
        steps[edge.tail].results.append(Result(number, None, _description(edge)))
        steps[edge.head].inputs.append(number)
    sinks = [step for step in steps.values() if step.op == "GradNodeAccumulation"]
    for step in sinks:
        step.kind = "statement"
    return Flow(document, list(steps.values()), [key for s in sinks for key in s.inputs]).graph


def _forward(document: Document, steps: dict[str, Step]) -> Graph:
    known = set()
    for edge in document.edges:
        description = _description(edge)
        key = (edge.tail, description)
        if key not in known:
            known.add(key)
            steps[edge.tail].results.append(Result(key, None, description))
        elif _SEVERAL_RESULTS.fullmatch(op := steps[edge.tail].op):
            raise Doubt(f"it does not say which result of {op} each op reads")
        steps[edge.head].inputs.append(key)
    outputs = []
    for name, step in steps.items():
        if step.op == "Node" and not step.inputs:
            step.kind = step.op = "input"
        if not step.results:
            step.results.append(Result(name))
            outputs.append(name)
    graph = Flow(document, list(reversed(steps.values())), outputs).graph
    graph.notes.append(_FORWARD_NOTE)
    return graph


def _description(edge: Edge) -> Description:
    require_plain(edge, ("label",))
    tensor = _TENSOR.fullmatch("\n".join(label_lines("", edge.attrs)))
    if not tensor:
        raise Doubt(f"the edge from {edge.tail[:80]!r} does not describe one tensor")
    return Description(shape_of(tensor[3]), tensor[2], tensor[1])
