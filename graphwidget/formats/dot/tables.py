"""Nodes as the HTML tables of Gorgonia: type, op, shape, device, value and gradient."""

from collections.abc import Hashable
from typing import Any

from graphwidget.formats.dot.looks import FONT, MAX_LISTED_OUTPUTS, Look
from graphwidget.formats.dot.quoting import html_label_text
from graphwidget.model import DotAttrs, Graph, Html, Node, Value, facts
from graphwidget.tensors import Tensor

NIL = "NIL"
MAX_TEXT_LINES = 12
MAX_LISTED_INPUTS = 6
MAX_PORTS = 16
SHOWN = 4

_BACKGROUNDS = {"input": "lightyellow", "parameter": "lightyellow", "statement": "lightblue"}


class TableLook(Look):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        bodies = (cluster for cluster in graph.clusters.values() if cluster.is_body)
        self._returned = {value for body in bodies for value in body.returned}
        self._buffers: dict[Hashable, int] = {}

    def node(self, node: Node) -> DotAttrs:
        listed = node.outputs[:MAX_LISTED_OUTPUTS]
        rows = [_row(str(node.id), f"{node.name} :: {_types(node.outputs, MAX_LISTED_OUTPUTS)}")]
        if node.kind == "op":
            operands = _types(node.inputs, MAX_LISTED_INPUTS)
            rows.append(_row("Op", f"{node.op} :: {operands} -> {_types(node.outputs, 2)}"))
        for value in listed:
            if len(node.outputs) > 1:
                rows.append(_row(f"Output {value.index}", value.name))
            rows += self._value_rows(value)
        if len(node.outputs) > len(listed):
            rows.append(_row("Outputs", f"{len(node.outputs) - len(listed):,} more"))
        if _has_operand_ports(node):
            ports = "".join(f'<TD PORT="in{i}"></TD>' for i in range(len(node.inputs)))
            strip = f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0"><TR>{ports}</TR></TABLE>'
            rows.insert(0, f'<TR><TD COLSPAN="2" BORDER="0" CELLPADDING="0">{strip}</TD></TR>')
        table = (
            '<TABLE BORDER="0" CELLBORDER="1" CELLSPACING="0" CELLPADDING="3" PORT="anchor" '
            f'COLOR="{self._border(node)}" BGCOLOR="{_BACKGROUNDS.get(node.kind, "white")}">'
            f"{''.join(rows)}</TABLE>"
        )
        return {"label": Html(table), "shape": "plain", "fontname": "Courier", "fontsize": "11"}

    def edge(self, node: Node, position: int) -> DotAttrs:
        port = f"in{position}:n" if _has_operand_ports(node) else "anchor"
        ends = {"tailport": "anchor", "headport": port, "headlabel": f" {position} "}
        return {**super().edge(node, position), **ends, **FONT, "labeldistance": "1.6"}

    def _border(self, node: Node) -> str:
        """Gorgonia's order: leaf, root, marked."""
        if not node.inputs:
            return "#00FF00"
        is_read = any(value.readers or value in self._returned for value in node.outputs)
        if not is_read or any(value in self.output_names for value in node.outputs):
            return "#FF0000"
        return "#0000FF" if node.marked else "black"

    def _value_rows(self, value: Value) -> list[str]:
        rows = []
        if value.shape is not None:
            sizes = ", ".join("?" if size is None else str(size) for size in value.shape)
            shape = html_label_text(f"({sizes})")
            rows.append(_cells("Shape", f"<U>{shape}</U>" if facts.INFERRED.of(value) else shape))
        overwrites = value.producer.overwrites
        position = -1 if overwrites is None else overwrites
        rows.append(_row(f"Overwrites Input {position}", f"Data On: {value.device or NIL}"))
        tensor, gradient = value.tensor, value.grad_tensor
        if gradient is None:
            return [*rows, _cells("Value", _numbers(tensor))]
        return [
            *rows,
            _row("Value", "Grad"),
            _cells(_numbers(tensor), _numbers(gradient)),
            _row(self._pointer(tensor), self._pointer(gradient)),
        ]

    def _pointer(self, tensor: Tensor) -> str:
        """Buffers are numbered: addresses would differ from run to run, and get reused."""
        storage = tensor.description.storage
        if storage is None:
            return f"Ptr: {NIL}"
        return f"Ptr: #{self._buffers.setdefault(storage, len(self._buffers))}"


def _has_operand_ports(node: Node) -> bool:
    """Parallel edges need ports of their own, or their positions are printed over each other."""
    count = len(node.inputs)
    return count <= MAX_PORTS and len({value.producer for value in node.inputs}) < count


def _types(values: tuple[Value, ...], limit: int) -> str:
    types = [v.type_text() if v.dtype or v.shape is not None else NIL for v in values[:limit]]
    text = ", ".join(types + ["..."] * (len(values) > limit))
    return text if len(values) == 1 else f"({text})"


def _numbers(tensor: Tensor) -> str:
    lines = _preview_lines(tensor) if tensor.text is None else tensor.text.split("\n")
    if len(lines) > MAX_TEXT_LINES:
        lines = [*lines[:MAX_TEXT_LINES], "..."]
    if tensor.state == "changed":
        lines.append("(changed since)")
    if len(lines) == 1:
        return html_label_text(lines[0])
    return "".join(html_label_text(line) + '<BR ALIGN="LEFT"/>' for line in lines)


def _preview_lines(tensor: Tensor) -> list[str]:
    """The leading corner of the array, with dots wherever more follows."""
    corner = tensor.preview
    if corner is None:
        return [NIL if tensor.state == "absent" else "not kept"]
    if not corner.size:
        return ["[]"]
    shape = tensor.description.shape or corner.shape
    cut = {axis for axis, size in enumerate(corner.shape) if size != shape[axis]}
    long_axes = [axis for axis, size in enumerate(corner.shape) if size > 1]
    # A lone long axis runs across only if it is the last: a column stays a column.
    across = long_axes[-1] if len(long_axes) > 1 else corner.ndim - 1
    grid = corner.reshape(-1, corner.shape[across] if corner.ndim else 1)
    rows = [[_number(item) for item in row] for row in grid[:SHOWN, :SHOWN].tolist()]
    more_columns = across in cut or grid.shape[1] > SHOWN
    more_rows = bool(cut - {across}) or grid.shape[0] > SHOWN
    padding = max(len(item) for row in rows for item in row)
    lines = [" ".join(item.rjust(padding) for item in row) + " ..." * more_columns for row in rows]
    return lines + ["..."] * more_rows


def _number(item: Any) -> str:
    return f"{item:.4g}" if isinstance(item, float | complex) else str(item)


def _row(left: str, right: str) -> str:
    return _cells(html_label_text(left), html_label_text(right))


def _cells(left: str, right: str) -> str:
    return f"<TR><TD>{left}</TD><TD>{right}</TD></TR>"
