"""A graph as MLX prints it: a listing, or DOT with a node for every array."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from graphwidget.analysis.structure import Root, captured_by, is_leaf, producers, root_values
from graphwidget.analysis.walks import post_order
from graphwidget.errors import InvalidTypeError
from graphwidget.formats.atomic import atomic_write
from graphwidget.formats.dot.quoting import Identifiers, printable, quoted, text_label
from graphwidget.model import Graph, Node, Value
from graphwidget.model.arguments import checked_text
from graphwidget.model.naming import unique_name

Destination = TextIO | str | os.PathLike[str] | None


class NodeNamer:
    """Names values A to Z, then AA and onwards, in the order in which they are asked for."""

    def __init__(self) -> None:
        self._names: dict[Value, str] = {}

    def get_name(self, value: Value | Node) -> str:
        value = _value(value)
        if value not in self._names:
            self._names[value] = _column_name(len(self._names) + 1)
        return self._names[value]

    def set_name(self, value: Value | Node, name: str) -> None:
        self._names[_value(value)] = checked_text(name, "A value's name")


def print_graph(*outputs: Root, namer: NodeNamer | None = None, file: Destination = None) -> None:
    """List what reaches `outputs`, one op a line, on standard output or to a stream or path."""
    values = root_values(outputs)
    nodes = _walk(values)
    _emit(_listing(nodes, values, _DistinctNames(namer)), file)


def export_to_dot(*outputs: Root, namer: NodeNamer | None = None, file: Destination = None) -> None:
    """Write what reaches `outputs` as DOT, on standard output or to a stream or path."""
    nodes = _walk(root_values(outputs))
    consumed = {value for operands in nodes.values() for value in operands}
    names = _DistinctNames(namer)
    values = [value for node in nodes for value in node.outputs]
    # Claimed once more, as very long names are cut short.
    claim = Identifiers().claim
    texts = {value: claim(text_label(names.of(value))) for value in values}
    # DOT reads 7 and "7" as one name, so ops take numbers that no value has.
    numerals = (int(text) for text in texts.values() if text.isascii() and text.isdecimal())
    first_number = max(numerals, default=-1) + 1
    ids = {value: _quoted(text) for value, text in texts.items()}

    lines = ["digraph {"]
    for node, operands in nodes.items():
        if is_leaf(node):
            lines += [f"{{ rank=source; {ids[value]}; }}" for value in node.outputs]
            continue
        number = first_number + node.id
        lines.append(f"{{ {number} [label ={_quoted(text_label(node.op))}, shape=rectangle]; }}")
        lines += [f"{ids[value]} -> {number}" for value in operands]
        for value in node.outputs:
            lines.append(f"{{ {'' if value in consumed else 'rank=sink; '}{ids[value]}; }}")
            lines.append(f"{number} -> {ids[value]}")
    _emit("\n".join([*lines, "}"]), file)


def listing_of(graph: Graph) -> str:
    """Every node, bodies and dead ends included, under its own name."""
    namer = NodeNamer()
    for value in (value for node in graph.nodes for value in node.outputs):
        namer.set_name(value, value.name or " ")
    nodes = {node: list(node.inputs) for node in graph.nodes}
    return _listing(nodes, root_values([graph]), _DistinctNames(namer))


def write_listing(graph: Graph, path: Path) -> None:
    path.write_bytes(listing_of(graph).encode())


class _DistinctNames:
    """A namer's names, with `#2` and so on where it gives two values the same one."""

    def __init__(self, namer: NodeNamer | None) -> None:
        if namer is not None and not isinstance(namer, NodeNamer):
            raise InvalidTypeError(f"namer must be a NodeNamer, got {type(namer).__name__}.")
        self._namer = NodeNamer() if namer is None else namer
        self._shown: dict[Value, str] = {}
        self._taken: dict[str, Value] = {}
        self._repeats: dict[str, int] = {}

    def of(self, value: Value) -> str:
        if value not in self._shown:
            name = printable(self._namer.get_name(value))
            self._shown[value] = name = unique_name(name, "#", 2, self._taken, self._repeats)
            self._taken[name] = value
        return self._shown[value]


def _walk(outputs: list[Value]) -> dict[Node, list[Value]]:
    """Each node after its operands, among which count the outer values that its bodies read."""
    operands: dict[Node, list[Value]] = {}

    def before(node: Node) -> list[Node]:
        captured = captured_by(node) if node.bodies else []
        operands[node] = [*node.inputs, *(v for v in captured if v not in node.inputs)]
        return producers(operands[node])

    return {node: operands[node] for node in post_order(producers(outputs), before)}


def _listing(nodes: dict[Node, list[Value]], outputs: list[Value], names: _DistinctNames) -> str:
    def listed(values: Iterable[Value]) -> str:
        return ", ".join(names.of(value) + _type_text(value) for value in values)

    leaves = [value for node in nodes if is_leaf(node) for value in node.outputs]
    lines = [f"Inputs: {listed(leaves)}", f"Outputs: {listed(outputs)}"]
    for node, operands in nodes.items():
        if not is_leaf(node):
            lines.append(f"{printable(node.op)} {listed(operands)} -> {listed(node.outputs)}")
    return "\n".join(lines) + "\n"


def _type_text(value: Value) -> str:
    if value.shape is None and value.dtype is None:
        return ""
    sizes = ",".join("?" if size is None else str(size) for size in value.shape or ())
    shape = "?" if value.shape is None else f"({sizes})"
    return printable(f" [{shape}, {value.dtype or '?'}]")


def _quoted(text: str) -> str:
    """MLX quotes even the names that need no quotes."""
    form = quoted(text)
    return form if form.startswith('"') else f'"{form}"'


def _value(item: object) -> Value:
    if not isinstance(item, Value | Node):
        raise InvalidTypeError(f"Expected a value or a node, got a {type(item).__name__}.")
    return item if isinstance(item, Value) else item.output


def _column_name(number: int) -> str:
    letters = ""
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return letters


def _emit(text: str, file: Destination) -> None:
    if isinstance(file, str | os.PathLike):
        with atomic_write(file) as temporary:
            temporary.write_bytes(text.encode())
    elif file is None or hasattr(file, "write"):
        (sys.stdout if file is None else file).write(text)
    else:
        raise InvalidTypeError(f"file must be a text stream or a path, got {type(file).__name__}.")
