"""onert's `GRAPH_DOT_DUMP`, before and after lowering, with or without clusters."""

import re

from graphwidget.analysis.blocks import partition
from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.dumps.flow import (
    UNORDERED_NOTE,
    Flow,
    Result,
    Step,
    leaf,
    link_two_kinds,
    require,
)
from graphwidget.formats.dot.labels import label_lines
from graphwidget.model import Graph

_NAME = re.compile(r"(operation|operand)([0-9]{1,18})")
_TITLE = re.compile(r"[%@]?([0-9]+)(?: : (\w+))?")
_BACKEND = re.compile(r"\[(\w+)\]")
_SEQUENCE = re.compile(r"[0-9]+ \[(\w+)\]")


def read(document: Document) -> Graph | None:
    if document.root.name != "D" or not all(map(_NAME.fullmatch, document.nodes)):
        return None
    ops: dict[str, Step] = {}
    operands: dict[str, Result] = {}
    backends: dict[str, str] = {}
    for name in sorted(document.nodes, key=_number):
        attrs = document.nodes[name]
        lines = label_lines(name, attrs)
        title = _TITLE.fullmatch(lines[0]) if lines else None
        is_op = name.startswith("operation")
        shapes = ("rect",) if is_op else ("ellipse", "doublecircle")
        if not title or title[1] != str(_number(name)) or attrs.get("shape") not in shapes:
            return None
        if is_op != bool(title[2]):
            return None
        if len(lines) > 1:
            backend = _BACKEND.fullmatch(lines[1])
            if not backend or len(lines) > 2:
                return None
            backends[name] = backend[1]
        if is_op:
            ops[name] = Step(name, "op", title[2], name)
        else:
            operands[name] = Result(name, name)
    return _graph(document, ops, operands, backends) if ops else None


def _graph(
    document: Document, ops: dict[str, Step], operands: dict[str, Result], backends: dict[str, str]
) -> Graph:
    made = link_two_kinds(document, ops, operands)
    ends = {name: None for name in operands if document.nodes[name]["shape"] == "doublecircle"}
    leaves = [
        leaf(name, "input" if name in ends else "constant", result)
        for name, result in operands.items()
        if name not in made
    ]
    for step in ops.values():
        step.inputs.sort(key=lambda name: (name not in made and name not in ends, _number(name)))
    flow = Flow(document, [*leaves, *ops.values()], [name for name in ends if name in made])
    graph = flow.graph
    if any(len(step.inputs) > 1 for step in ops.values()):
        graph.notes.append(UNORDERED_NOTE.format("onert", "by number, with constants last"))

    for cluster in graph.clusters.values():
        sequence = _SEQUENCE.fullmatch(cluster.label)
        require(sequence, "one of its clusters is not labelled `N [backend]`")
        cluster.backend = sequence[1] if sequence else None
    for step, node in flow.nodes.items():
        around = node.cluster.backend if node.cluster else None
        node.backend = backends.get(step.dot_name, around)
    is_lowered = not ops.keys().isdisjoint(backends)
    return (
        partition(graph, "backend", constants=True) if is_lowered and not graph.clusters else graph
    )


def _number(name: str) -> int:
    return int(name.removeprefix("operation").removeprefix("operand"))
