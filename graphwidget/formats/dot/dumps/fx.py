"""torch.fx's `FxGraphDrawer`: records of `key=value` fields."""

import re

from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.dumps.flow import (
    UNORDERED_NOTE,
    Flow,
    Result,
    Step,
    leaf,
    require,
    require_plain,
    shape_of,
)
from graphwidget.model import Graph, Kind
from graphwidget.tensors import Description

_NODE = re.compile(
    r"\{name=%(\w+)\|op_code=(placeholder|get_attr|call_module|call_function|call_method|output)\b"
)
_WEIGHT = re.compile(
    r"\{(?:[^|]+\|op_code=get_(parameter)|buffer\\l)torch\.(\w+)\[([0-9, ]*)\]\\n\}"
)
_LINE_BREAK = re.compile(r"\\[nl]|\n")
_REFERENCE = re.compile(r"%(\w+)")
_LEAF_KINDS: dict[str, Kind] = {"placeholder": "input", "get_attr": "constant"}
_TYPE_FIELDS = ("dtype", "shape")

_NOTE = UNORDERED_NOTE.format("By default torch.fx", "in the order in which they were made") + (
    " Draw with skip_node_names_in_args=False for the true operands of functions."
)


def read(document: Document) -> Graph | None:
    steps: dict[str, Step] = {}
    weights = set()
    for name, attrs in document.nodes.items():
        label = attrs.get("label", "")
        if (node := _NODE.match(label)) and node[1] == name and label.endswith("}"):
            steps[name] = _step(name, node[2], label[node.end() : -1])
        elif weight := _WEIGHT.fullmatch(label):
            result = Result(name, name, Description(shape_of(weight[3]), weight[2]))
            steps[name] = leaf(name, "parameter" if weight[1] else "constant", result)
            weights.add(name)
        else:
            return None
    if len(steps) == len(weights):
        return None
    for edge in document.edges:
        require_plain(edge)
        require(steps[edge.head].kind == "op", "an edge ends at an input")
        steps[edge.head].inputs.append(edge.tail)
    in_order = [_order_operands(step, weights) for step in steps.values()]

    ends = [step for step in steps.values() if step.attrs.get("op_code") == "output"]
    outputs = [key for step in ends for key in step.inputs]
    body = [step for step in steps.values() if step.attrs.get("op_code") != "output"]
    require(all(steps[key].attrs.get("op_code") != "output" for key in outputs), "it reads its end")
    graph = Flow(document, body, outputs).graph
    if not all(in_order):
        graph.notes.append(_NOTE)
    return graph


def _step(name: str, op_code: str, record: str) -> Step:
    title, *fields = (_LINE_BREAK.sub("\n", field).strip() for field in record.split("|"))
    attrs = {"op_code": op_code}
    types: dict[str, list[str]] = {key: [] for key in _TYPE_FIELDS}
    if op_code == "call_module" and fields:
        attrs["module"] = title
        constants = (line.partition(": ") for line in fields.pop(0).split("\n"))
        attrs |= {key: value for key, _, value in constants if value and key not in attrs}
    for field in fields:
        key, _, value = field.replace("\n", "").partition("=")
        if key in types:
            types[key].append(value)
        elif value and key not in ("num_users", "stride"):
            attrs.setdefault(key, value.replace("\\{", "{").replace("\\}", "}"))

    description = Description()
    # Several shapes describe a tuple, which the dump shows as one value.
    if len(types["dtype"]) == len(types["shape"]) == 1:
        shape = shape_of(types["shape"][0].strip("()"))
        description = Description(shape, types["dtype"][0].removeprefix("torch."))
    kind = _LEAF_KINDS.get(op_code, "op")
    if kind == "constant" and attrs.get("requires_grad") == "True":
        kind = "parameter"
    op = _op_name(attrs.get("module") or attrs.get("target") or name) if kind == "op" else kind
    return Step(name, kind, op, name, results=[Result(name, None, description)], attrs=attrs)


def _op_name(target: str) -> str:
    """`torch.ops.aten.add.Tensor` ends in its overload, everything else in its name."""
    parts = target.split(".")
    return (parts[3] if parts[:2] == ["torch", "ops"] and len(parts) > 3 else parts[-1]) or target


def _order_operands(step: Step, weights: set[str]) -> bool:
    """Put named operands first and a module's own weights last. True if that order is certain."""
    drawn = dict.fromkeys(step.inputs)
    require(len(drawn) == len(step.inputs), "an edge is drawn twice")
    arguments = step.attrs.get("args", "") + " " + step.attrs.get("kwargs", "")
    named = [name for name in _REFERENCE.findall(arguments) if name in drawn]
    for name in named:
        drawn.pop(name, None)
    others = [name for name in drawn if name not in weights]
    step.inputs = [*named, *others, *(name for name in drawn if name in weights)]
    # One edge into a function may be `x * x`; a module nearly always has a single argument.
    is_function = step.attrs.get("op_code") in ("call_function", "call_method")
    return len(others) <= (0 if named or is_function else 1)
