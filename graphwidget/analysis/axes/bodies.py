"""Axes that enter and leave the bodies of branches, loops and functions."""

from collections import Counter

from graphwidget.analysis import ops
from graphwidget.analysis.axes.flow import Flow
from graphwidget.analysis.axes.moves import Results
from graphwidget.model import Node, Value
from graphwidget.model.store import GraphStore


def passed_arguments(graph: GraphStore) -> dict[Node, Value]:
    """For each argument of a body, the operand that it stands for or is a slice of."""
    owners = [node for node in graph.nodes if node.bodies]
    calls = Counter(body for node in owners for body in node.bodies)
    passed = {}
    for node in owners:
        count = len(node.inputs) + sum(
            key[:3] == "arg" and key[3:].isdecimal() for key in node.attrs
        )
        count += len(ops.argument(node, "absent_inputs", default=()))
        for body in node.bodies:
            arguments = [member for member in body.members if member.kind == "input"]
            # A loop's own operands, such as its count, come first.
            for position, argument in enumerate(arguments, count - len(arguments)):
                operand = ops.operand(node, position) if position >= 0 else None
                if (
                    operand is not None
                    and calls[body] == 1
                    and _fits(node, argument.output, operand)
                ):
                    passed[argument] = operand
    return passed


def returned(flow: Flow, node: Node) -> Results:
    bodies = [body for body in node.bodies if len(body.returned) >= len(node.outputs)]
    if ops.meaning(node).name == "while":
        bodies = [body for body in bodies if body.returned[-1].dtype == node.outputs[-1].dtype]
    arguments = [m.output for body in bodies for m in body.members if m.kind == "input"]
    sliced = [dim for argument in arguments for dim in flow.dropped.get(argument, ())]
    results = []
    for value in node.outputs:
        given = [body.returned[value.index - len(node.outputs)] for body in bodies]
        axes = flow.lined_up(flow.of(inner) for inner in given if _fits(node, inner, value))
        if value.shape and len(axes) == len(value.shape) - 1:
            steps = sliced[0].sources[0] if sliced else flow.dims.new(value.shape[0])
            axes = (steps, *axes)
        results.append(axes)
    return results


def _fits(node: Node, inner: Value, outer: Value) -> bool:
    """Whether the body's value is the op's, or one step of it."""
    if inner.shape is None or outer.shape is None:
        return False
    is_stepping = ops.meaning(node).name in ("scan", "while") and not (
        {"scan_input_axes", "scan_output_axes"} & {*node.attrs}
    )
    return inner.shape == outer.shape or (is_stepping and inner.shape == outer.shape[1:])
