"""`mlx.core.export_to_dot`: each array and each primitive is declared in braces of its own."""

from collections import Counter

from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.dumps.flow import Flow, Result, Step, leaf, require
from graphwidget.model import DotAttrs, Graph

_DECLARATIONS: tuple[DotAttrs, ...] = ({}, {"rank": "source"}, {"rank": "sink"})


def read(document: Document) -> Graph | None:
    if not _is_dump(document):
        return None
    declared = [(next(iter(s.members)), s.attrs.get("rank")) for s in document.root.children]
    for name, count in Counter(name for name, _ in declared).items():
        require(document.nodes[name] or count == 1, f"{count} arrays are named {name[:80]!r}")

    calls = _calls(document)
    primitives = [name for name, _ in declared if document.nodes[name]]
    require([call.dot_name for call in calls] == primitives, "its edges are out of order")
    made = {result.key for call in calls for result in call.results}
    steps = []
    next_call = iter(calls).__next__
    for name, rank in declared:
        if document.nodes[name]:
            steps.append(next_call())
            continue
        require((rank == "source") != (name in made), f"{name[:80]!r} has the wrong rank")
        if rank == "source":
            steps.append(leaf(name, "input", Result(name, name)))
    return Flow(document, steps, [name for name, rank in declared if rank == "sink"]).graph


def _is_dump(document: Document) -> bool:
    root = document.root
    if root.name or root.attrs or any(edge.attrs for edge in document.edges):
        return False
    if any(s.name or s.children or len(s.members) != 1 for s in root.children):
        return False
    primitives = {name: attrs for name, attrs in document.nodes.items() if attrs}
    return (
        all(subgraph.attrs in _DECLARATIONS for subgraph in root.children)
        and len({name for s in root.children for name in s.members}) == len(document.nodes)
        and bool(primitives)
        and all(
            name.isdigit() and attrs.get("label") and attrs.get("shape") == "rectangle"
            for name, attrs in primitives.items()
        )
        and all(len(attrs) == 2 for attrs in primitives.values())
        and all((edge.tail in primitives) != (edge.head in primitives) for edge in document.edges)
    )


def _calls(document: Document) -> list[Step]:
    """A call's edges come together, inputs first. Several calls may share one primitive."""
    calls: list[Step] = []
    for tail, head, _ in document.edges:
        is_input = bool(document.nodes[head])
        primitive = head if is_input else tail
        if not calls or calls[-1].dot_name != primitive or (is_input and calls[-1].results):
            calls.append(Step(primitive, "op", str(document.nodes[primitive]["label"])))
        if is_input:
            calls[-1].inputs.append(tail)
        else:
            calls[-1].results.append(Result(head, head))
    for call in calls:
        require(call.results, "a primitive has no result")
        call.name = call.results[0].name if len(call.results) == 1 else None
    return calls
