"""Gorgonia's `ExprGraph.ToDot`: an HTML table per node, and edges from consumer to operand."""

import re
from dataclasses import dataclass

from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.dumps.flow import Doubt, Flow, Result, Step, require, shape_of
from graphwidget.formats.dot.labels import html_text
from graphwidget.model import Graph, Html, Kind, Node, facts
from graphwidget.tensors import Description, Tensor, TextTensor

_NAME = re.compile(r"Node_0x[0-9a-f]+")
_SPACER = re.compile(r"(in|out)side.*")
_ID = re.compile(r"-?[0-9a-f]{1,16}")
_OVERWRITES = re.compile(r"Overwrites Input (-?[0-9]{1,9})")
_POSITION = re.compile(r" ?([0-9]{1,9}) ?")
_DTYPE = re.compile(r"(?:float|u?int|complex)[0-9]*|bool")
_GPU = re.compile(r"GPU\(([0-9]+)\)")
# The value's address is printed in decimal, between `0x` and a stray `x`.
_POINTER = re.compile(r"Ptr: 0x(?:([0-9]{1,20})x|([0-9a-f]{1,16}))")
_NO_VALUE = ("", "NIL", "%!s(NIL)")


@dataclass
class _Table:
    id: int
    name: str
    type: str
    style: str
    op: str = ""
    signature: str = ""
    shape: str | None = None
    inferred: bool = False
    overwrites: int = -1
    device: str | None = None
    # Each is the value's, then the gradient's.
    texts: tuple[str, str] = ("", "")
    pointers: tuple[str, str] = ("", "")


def read(document: Document) -> Graph | None:
    names = [name for name in document.nodes if _NAME.fullmatch(name)]
    if document.root.name != "fullGraph" or not names:
        return None
    for name, attrs in document.nodes.items():
        is_spacer = _SPACER.fullmatch(name) and attrs.get("style") == "invis"
        require(is_spacer or _NAME.fullmatch(name), f"{name[:80]!r} is none of its nodes")
    tables = {name: _table(name, document.nodes[name].get("label", "")) for name in names}
    constants = {
        name
        for subgraph, entering in document.root.walk()
        if entering and subgraph.name == "cluster_constants"
        for name in subgraph.members
    }
    names.sort(key=lambda name: tables[name].id)
    steps = {name: _step(name, tables[name], name in constants) for name in names}
    differentiated = _link(document, steps)

    flow = Flow(document, list(steps.values()), _roots(steps, tables))
    for step, node in flow.nodes.items():
        _fill(node, tables[step.dot_name])
    for gradient, originals in differentiated.items():
        of = [flow.nodes[steps[name]].name for name in originals]
        flow.graph.editor.update_attributes(flow.nodes[steps[gradient]], {"gradient_of": of})
    return flow.graph


def _table(name: str, label: str) -> _Table:
    style, *markup = label.split("<TR>")
    cells = [[cell.partition("</TD>")[0] for cell in row.split("<TD>")[1:]] for row in markup]
    rows = [[html_text(cell).replace("\xa0", " ").rstrip() for cell in row] for row in cells if row]
    unreadable = f"the table of {name[:80]} is not as Gorgonia writes it"
    require(isinstance(label, Html) and rows and all(len(row) == 2 for row in rows), unreadable)
    title, _, type_text = rows[0][1].rpartition(" :: ")
    require(title and _ID.fullmatch(rows[0][0]), unreadable)
    table = _Table(int(rows[0][0], 16), title, type_text, style, inferred="<U>" in label)
    rest = iter(rows[1:])
    for left, right in rest:
        if left == "Op" and " :: " in right:
            table.op, _, table.signature = right.rpartition(" :: ")
        elif left == "Shape":
            table.shape = right
        elif overwrites := _OVERWRITES.fullmatch(left):
            table.overwrites = int(overwrites[1])
            table.device = _GPU.sub(r"cuda:\1", right.removeprefix("Data On: ")).lower()
        elif (left, right) == ("Value", "Grad"):
            value, gradient = next(rest, ["", ""])
            table.texts = (value.removeprefix(" "), gradient)
        elif left == "Value":
            table.texts = (right, "")
        else:
            require(left.startswith("Ptr: "), unreadable)
            table.pointers = (left, right)
    require(table.device is not None, unreadable)
    return table


def _step(name: str, table: _Table, is_constant: bool) -> Step:
    kind: Kind = "op"
    op = table.op or "op"
    if "lightblue" in table.style:
        kind, op = "statement", table.name.partition(" ")[0] or "statement"
    elif is_constant or "lightyellow" in table.style:
        op = kind = "constant" if is_constant else "input"
    attrs = {"id": f"{table.id:x}", "type": table.type}
    if table.signature:
        attrs["signature"] = table.signature
    return Step(name, kind, op, table.name, results=[Result(name)], attrs=attrs)


def _link(document: Document, steps: dict[str, Step]) -> dict[str, list[str]]:
    """Give each step its operands. Returns what the dashed edges say each gradient is of."""
    operands: dict[str, dict[int, str]] = {}
    differentiated: dict[str, list[str]] = {}
    for tail, head, attrs in document.edges:
        if tail not in steps and head not in steps:
            continue
        require(tail in steps and head in steps, "an edge joins a node and a spacer")
        position = _POSITION.fullmatch(attrs.get("taillabel", ""))
        if position:
            consumer, operand = (head, tail) if attrs.get("dir") == "back" else (tail, head)
            found = operands.setdefault(consumer, {})
            require(int(position[1]) not in found, "two operands have one position")
            found[int(position[1])] = operand
        elif attrs.get("style") == "dashed":
            differentiated.setdefault(tail, []).append(head)
        else:
            raise Doubt("an edge has no operand position")
    for consumer, found in operands.items():
        require(max(found) == len(found) - 1, "an operand is missing")
        require(steps[consumer].kind in ("op", "statement"), "an input has operands")
        steps[consumer].inputs = [found[position] for position in range(len(found))]
    return differentiated


def _roots(steps: dict[str, Step], tables: dict[str, _Table]) -> list[str]:
    """The red nodes. A statement has no value, so what it alone reads stands for it."""
    computed_with = {name for s in steps.values() if s.kind == "op" for name in s.inputs}
    roots: list[str] = []
    for name, step in steps.items():
        if "#FF0000" in tables[name].style:
            roots += step.inputs if step.kind == "statement" else [name]
    return [name for name in dict.fromkeys(roots) if name not in computed_with]


def _fill(node: Node, table: _Table) -> None:
    dtype = table.type.rpartition(" ")[2]
    shape = None if table.shape is None else shape_of(table.shape.strip("()"))
    description = Description(shape, dtype if _DTYPE.fullmatch(dtype) else None, table.device)
    tensor, gradient = (
        _tensor(description._replace(address=_address(pointer)), text)
        for text, pointer in zip(table.texts, table.pointers, strict=True)
    )
    value = node.output
    value.tensor = tensor
    facts.INFERRED.set(value, table.inferred)
    value.grad_tensor = None if gradient.text is None else gradient
    node.overwrites = table.overwrites if 0 <= table.overwrites < len(node.inputs) else None
    node.marked = "#0000FF" in table.style


def _tensor(description: Description, text: str) -> Tensor:
    return Tensor(description) if text.strip() in _NO_VALUE else TextTensor(description, text)


def _address(pointer: str) -> int | None:
    match = _POINTER.fullmatch(pointer)
    if not match:
        return None
    return (int(match[1]) if match[1] else int(match[2], 16)) or None
