"""The graph that lazy arrays are waiting to run, read without evaluating them."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx

from graphwidget.capture.core.plain_values import plain
from graphwidget.capture.frameworks.mlx.pending import pending_primitives
from graphwidget.model import Graph, Kind, Value, facts, new_graph
from graphwidget.tensors import Description, Tensor, keep
from graphwidget.tensors.mlx_arrays import LIBRARY, description_of

# Primitives that do one of several things, by their first argument.
_VARIANTS = {
    "Reduce": ("And", "Or", "Sum", "Prod", "Min", "Max"),
    "Sqrt": ("Sqrt", "Rsqrt"),
    "Log": ("Log2", "Log10", "Log"),
    "ArgReduce": ("ArgMin", "ArgMax"),
}


def lazy_graph(outputs: Sequence[tuple[str, Any]]) -> Graph:
    records: list[dict[str, Any]] = []
    try:
        mx.export_function(records.append, lambda: [array for _, array in outputs])
    except (ValueError, RuntimeError):
        return _without_types(outputs)
    graph, values = new_graph("mlx"), {}
    for record in records:
        for name, array in record.get("constants", ()):
            kind: Kind = "input" if array.ndim else "constant"
            values[name] = graph.editor.add_node(kind, kind, (), [keep(array)]).output
        if record["type"] == "primitive":
            op, arguments = record["name"], record["arguments"]
            if op in _VARIANTS:
                op, arguments = _VARIANTS[op][int(arguments[0])], arguments[1:]
            node = graph.editor.add_node(
                "op",
                op,
                [values[name] for name, *_ in record["inputs"]],
                [Tensor(description_of(shape, dtype)) for _, shape, dtype in record["outputs"]],
                attrs={"arguments": plain(arguments)} if arguments else None,
            )
            for (name, *_), value in zip(record["outputs"], node.outputs, strict=True):
                values[name] = value
                facts.INFERRED.set(value, True)
    [results] = (record["outputs"] for record in records if record["type"] == "outputs")
    for (label, _), (name, *_) in zip(outputs, results, strict=True):
        graph.editor.add_output(values[name], label)
    graph.notes.append(
        "These arrays have not been evaluated. For values and gradients, use trace."
        if any(node.kind == "op" for node in graph.nodes)
        else "These arrays have been evaluated, so MLX has forgotten their graph. Use trace."
    )
    return graph


def _without_types(outputs: Sequence[tuple[str, Any]]) -> Graph:
    """For primitives that MLX cannot export, such as a compiled function's or a file's."""
    graph = new_graph("mlx")
    # Of several names for one array, MLX prints one.
    named = {f"result{id(array)}": array for _, array in outputs}
    values: dict[str, Value] = {}

    def type_of(name: str) -> Tensor:
        return Tensor(LIBRARY.describe(named[name]) if name in named else Description())

    def value_of(name: str) -> Value:
        if name not in values:
            values[name] = graph.editor.add_node("input", "input", (), [type_of(name)]).output
        return values[name]

    for op, inputs, results in pending_primitives(named):
        node = graph.editor.add_node("op", op, [*map(value_of, inputs)], [*map(type_of, results)])
        values.update(zip(results, node.outputs, strict=False))
    for label, array in outputs:
        graph.editor.add_output(value_of(f"result{id(array)}"), label)
    graph.notes.append("MLX tells no shapes inside this graph. For those and values, use trace.")
    return graph
