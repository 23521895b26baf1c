"""Paddle's pictures of programs, whose nodes are labelled `name(id)`.

`graph_viz_pass` draws ops as dark boxes; the older analysis passes drew yellow diamonds.
"""

import re
from typing import Literal

from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.dumps.flow import (
    UNORDERED_NOTE,
    Flow,
    Result,
    Step,
    leaf,
    link_two_kinds,
    require,
    shape_of,
)
from graphwidget.formats.dot.labels import label_lines
from graphwidget.model import DotAttrs, Graph, Node
from graphwidget.tensors import Description

Role = Literal["op", "parameter", "value"]

MAX_SCOPES = 64

_NAME = re.compile(r"node_[0-9]+")
_TITLE = re.compile(r"(.+)\(([0-9]{1,18})\)")
_ROLES_BY_COLOUR: dict[str, Role] = {"#303A3A": "op", "#148b97": "parameter", "#dddddd": "value"}
_ROLES_BY_FILL: dict[tuple[str, str], Role] = {("diamond", "yellow"): "op", ("box", "red"): "value"}


def has_paddles_names(document: Document) -> bool:
    root = document.root
    return root.name == "G" and not root.children and all(map(_NAME.fullmatch, document.nodes))


def read(document: Document) -> Graph | None:
    if not has_paddles_names(document):
        return None
    ops: dict[str, Step] = {}
    values: dict[str, Result] = {}
    ids: dict[str, int] = {}
    for name, attrs in document.nodes.items():
        role, lines = _role(attrs), label_lines(name, attrs)
        title = _TITLE.fullmatch(lines[0]) if lines else None
        if not role or not title or len(lines) > (1 if role == "op" else 2):
            return None
        ids[name] = int(title[2])
        if role == "op":
            ops[name] = Step(name, "op", title[1])
        else:
            shape = shape_of(lines[1]) if len(lines) > 1 else None
            values[name] = Result(name, title[1], Description(shape))
    return _graph(document, ops, values, ids) if ops and values else None


def _role(attrs: DotAttrs) -> Role | None:
    by_fill = _ROLES_BY_FILL.get((attrs.get("shape", ""), attrs.get("fillcolor", "")))
    return _ROLES_BY_COLOUR.get(attrs.get("color", "")) or by_fill


def _graph(
    document: Document, ops: dict[str, Step], values: dict[str, Result], ids: dict[str, int]
) -> Graph:
    made = link_two_kinds(document, ops, values)
    scopes = {}
    for step in ops.values():
        *scopes[step], op = step.op.split("/")
        step.op = op or step.op
        step.inputs.sort(key=ids.__getitem__)
        step.results.sort(key=lambda result: ids[str(result.key)])
    steps = list(ops.values())
    for name, result in values.items():
        if name not in made:
            is_weight = _role(document.nodes[name]) == "parameter"
            steps.append(leaf(name, "parameter" if is_weight else "input", result))
    steps.sort(key=lambda step: ids[step.dot_name])
    steps, outputs = _without_feed_and_fetch(steps, values)

    flow = Flow(document, steps, outputs)
    for step, node in flow.nodes.items():
        _move_into_scope(flow.graph, node, list(filter(None, scopes.get(step, ()))))
    if any(len(step.inputs) > 1 for step in steps):
        flow.graph.notes.append(UNORDERED_NOTE.format("Paddle", "by their ids"))
    return flow.graph


def _without_feed_and_fetch(
    steps: list[Step], values: dict[str, Result]
) -> tuple[list[Step], list[str]]:
    """These two ops, and the lists that they work on, are how Paddle says input and output."""
    read = {key for step in steps for key in step.inputs}
    kept, outputs = [], []
    for step in steps:
        operands = [values[key].name for key in step.inputs]
        results = [result.name for result in step.results if result.key not in read]
        if step.op == "feed" and operands == ["feed"] and len(step.results) == 1:
            kept.append(leaf(step.dot_name, "input", step.results[0]))
        elif step.op == "fetch" and results == ["fetch"] and len(step.results) == 1:
            outputs += step.inputs
        else:
            kept.append(step)
    read = {key for step in kept for key in step.inputs}.union(outputs)
    kept = [s for s in kept if s.kind == "op" or s.name != "feed" or s.results[0].key in read]
    made = [str(result.key) for step in kept if step.kind == "op" for result in step.results]
    return kept, outputs or [key for key in made if key not in read]


def _move_into_scope(graph: Graph, node: Node, scope: list[str]) -> None:
    require(len(scope) <= MAX_SCOPES, "its name scopes are implausibly deep")
    cluster = None
    for label in scope:
        path = f"{cluster.path}.{label}" if cluster else label
        cluster = graph.clusters.get(path) or graph.editor.add_cluster(path, label, cluster)
    graph.editor.move(node, cluster)
