"""Engines of the user's own, whose objects remember what they were computed from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from graphwidget.capture.core.budget import DEFAULT_MAX_BYTES, Budget, size_of
from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import outputs_of
from graphwidget.capture.core.failures import message_of
from graphwidget.capture.core.introspection import reachable
from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.input_limits import limits
from graphwidget.model import Failure, Graph, Kind, Value, new_graph
from graphwidget.model.shapes import keep_gradient
from graphwidget.progress import Progress
from graphwidget.tensors import Description, Tensor, keep, library_of


class Adapter(NamedTuple):
    inputs: Callable[[Any], Iterable[Any]]
    op: Callable[[Any], str]
    data: Callable[[Any], Any]
    grad: Callable[[Any], Any] | None
    name: Callable[[Any], str | None] | None
    backward: Callable[[Any], object] | None


_ADAPTERS: dict[type, Adapter] = {}


def register_adapter(
    cls: type,
    *,
    inputs: Callable[[Any], Iterable[Any]],
    op: Callable[[Any], str],
    data: Callable[[Any], Any],
    grad: Callable[[Any], Any] | None = None,
    name: Callable[[Any], str | None] | None = None,
    backward: Callable[[Any], object] | None = None,
) -> None:
    """Let `GraphView` and `trace` read the objects of your own engine.

    Each function is given one object of `cls` or of a subclass. Registering a class again
    replaces its adapter.

    Args:
        cls: The class of the engine's values.
        inputs: Gives the objects that it was computed from, in operand order. A leaf has none.
        op: Gives the name of the operation that made it. Not called for a leaf.
        data: Gives its numbers, as an array or a scalar, or None.
        grad: Gives its gradient, or None.
        name: Gives its name, or None.
        backward: Runs the engine's backward pass from it, for `trace(..., backward=...)`.
    """
    if not isinstance(cls, type):
        raise InvalidTypeError(f"register_adapter needs a class, got {cls!r}.")
    adapter = Adapter(inputs, op, data, grad, name, backward)
    for field, function in adapter._asdict().items():
        if not callable(function) and (function is not None or field in ("inputs", "op", "data")):
            raise InvalidTypeError(f"{field}= must be a function, got {function!r}.")
    _ADAPTERS[cls] = adapter


def adapter_for(cls: type) -> Adapter | None:
    return next((_ADAPTERS[base] for base in cls.__mro__ if base in _ADAPTERS), None)


def is_adapted(item: Any) -> bool:
    return adapter_for(type(item)) is not None


def graph_behind(outputs: Sequence[tuple[str, Any]]) -> Graph:
    """Everything that some named objects were computed from."""
    reader = _Reader(type(outputs[0][1]).__name__, DEFAULT_MAX_BYTES, {}, with_gradients=True)
    return reader.read(outputs)


def trace(call: Call) -> Graph:
    leaves: dict[int, tuple[Kind, str]] = {}
    inputs, variables = call.inputs(is_adapted), reachable([call.fn], is_adapted)
    for name, item in inputs:
        leaves.setdefault(id(item), ("input", name))
    for name, item, _ in variables:
        if is_adapted(item) and not list(_adapter(item).inputs(item)):
            leaves.setdefault(id(item), ("parameter", name))
    reader = _Reader(call.name, call.max_bytes, leaves, with_gradients=bool(call.backward))
    try:
        result = call.fn(*call.args, **call.kwargs)
    except Exception as error:
        if not call.keep_errors:
            raise
        reader.graph.notes.append("An adapter reads a graph from its result, and there is none.")
        operands = [reader.value_of(item) for _, item in inputs]
        node = reader.graph.editor.add_node("op", call.name, operands)
        reader.graph.error = Failure(node, message_of(error))
        reader.graph.editor.add_output(node.output)
        return reader.graph
    outputs = outputs_of(result, is_adapted)
    if call.backward:
        loss = call.loss_of(result, is_adapted)
        backward = _adapter(loss).backward
        if backward is None:
            raise InvalidValueError(f"The adapter for {type(loss).__name__} has no backward=.")
        backward(loss)
        outputs += [] if any(loss is item for _, item in outputs) else [("loss", loss)]
    for _, item in inputs:
        reader.value_of(item)
    return reader.read(outputs)


def _adapter(item: Any) -> Adapter:
    adapter = adapter_for(type(item))
    if adapter is None:
        raise InvalidTypeError(f"An adapter's inputs= gave a {type(item).__name__}: it has none.")
    return adapter


class _Reader:
    def __init__(
        self,
        name: str,
        max_bytes: int,
        leaves: Mapping[int, tuple[Kind, str]],
        with_gradients: bool,
    ) -> None:
        self.graph = new_graph(name)
        self._budget = Budget(max_bytes)
        self._leaves = leaves
        self._with_gradients = with_gradients
        self._values: dict[int, tuple[Value, Any]] = {}

    def read(self, outputs: Sequence[tuple[str, Any]]) -> Graph:
        for name, item in outputs:
            self.graph.editor.add_output(self.value_of(item), name)
        return self.graph

    def value_of(self, root: Any) -> Value:
        pending = [root]
        operands: dict[int, list[Any]] = {}
        with Progress("Reading the graph", "nodes") as progress:
            while pending:
                item = pending.pop()
                if id(item) in self._values:
                    continue
                if id(item) not in operands:
                    found = [] if id(item) in self._leaves else list(_adapter(item).inputs(item))
                    operands[id(item)] = found
                    pending += [item, *reversed(found)]
                    is_endless = len(operands) > limits.nodes
                    if is_endless or any(id(operand) in operands for operand in found):
                        raise InvalidValueError("An adapter's inputs= lead round in a cycle.")
                else:
                    self._add(item, [self._values[id(x)][0] for x in operands.pop(id(item))])
                    progress.advance()
        return self._values[id(root)][0]

    def _add(self, item: Any, inputs: list[Value]) -> None:
        adapter = _adapter(item)
        own_name = adapter.name(item) if adapter.name else None
        # Where the arguments are known, any other leaf was made on the way.
        other: Kind = "op" if inputs else "constant" if self._leaves else "input"
        kind, name = self._leaves.get(id(item), (other, ""))
        op = str(adapter.op(item) or "op") if inputs else kind
        data = adapter.data(item)
        tensor = Tensor(Description()) if data is None else self._hold(data, keep(data))
        node = self.graph.editor.add_node(
            kind, op, inputs, [tensor], name=str(own_name or name or op)
        )
        grad = adapter.grad(item) if adapter.grad and self._with_gradients else None
        if (kept := keep_gradient(grad, node.output.shape, node.name)) is not None:
            node.output.grad_tensor = self._hold(grad, kept)
        self._values[id(item)] = node.output, item

    def _hold(self, data: Any, kept: Tensor) -> Tensor:
        if kept.state != "kept" or self._budget.take(size_of(data)):
            return kept
        return self._budget.hold(data, library_of(data))
