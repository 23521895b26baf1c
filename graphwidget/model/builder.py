"""Building and editing a graph by hand. A call that raises leaves the graph as it was."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model.arguments import Result, checked_attrs, checked_result, checked_text
from graphwidget.model.cluster import Cluster
from graphwidget.model.node import Kind, Node
from graphwidget.model.store import GraphStore
from graphwidget.model.value import Value
from graphwidget.tensors import Shape


class GraphBuilder(GraphStore):
    """Arrays of any supported library are copied as they are added."""

    _current: Cluster | None = None

    def input(
        self,
        name: str,
        data: Any = None,
        *,
        grad: Any = None,
        shape: Shape | None = None,
        dtype: Any = None,
        device: Any = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Value:
        """Add an input of the graph or, inside `body`, an argument of that body."""
        result = checked_result(name, data, grad, shape, dtype, device)
        return self._build("input", "input", name, (), [result], attrs).output

    def parameter(
        self,
        name: str,
        data: Any = None,
        *,
        grad: Any = None,
        shape: Shape | None = None,
        dtype: Any = None,
        device: Any = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Value:
        """Add a weight."""
        result = checked_result(name, data, grad, shape, dtype, device)
        return self._build("parameter", "parameter", name, (), [result], attrs).output

    def constant(
        self,
        name: str,
        data: Any = None,
        *,
        grad: Any = None,
        shape: Shape | None = None,
        dtype: Any = None,
        device: Any = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Value:
        """Add a value that is neither an input nor trained."""
        result = checked_result(name, data, grad, shape, dtype, device)
        return self._build("constant", "constant", name, (), [result], attrs).output

    def op(
        self,
        op: str,
        *inputs: Value,
        data: Any = None,
        grad: Any = None,
        name: str | None = None,
        shape: Shape | None = None,
        dtype: Any = None,
        device: Any = None,
        attrs: Mapping[str, Any] | None = None,
        overwrites: int | None = None,
        backend: str | None = None,
        bodies: Sequence[Cluster] = (),
        kind: Literal["op", "statement"] = "op",
    ) -> Value:
        """Add an op with one result. `overwrites` is the position of an input it writes to."""
        if kind not in ("op", "statement"):
            raise InvalidValueError(f"kind must be 'op' or 'statement', got {kind!r}.")
        if overwrites is not None and overwrites not in range(len(inputs)):
            raise InvalidValueError(
                f"overwrites={overwrites!r} is no input position: {op!r} has {len(inputs)} inputs."
            )
        result = checked_result(name or op, data, grad, shape, dtype, device)
        with self._batch():
            node = self._build(kind, op, name, inputs, [result], attrs, backend, bodies)
            node.overwrites = None if overwrites is None else int(overwrites)
        return node.output

    def multi_op(
        self,
        op: str,
        *inputs: Value,
        data: Sequence[Any],
        grad: Sequence[Any] | None = None,
        name: str | None = None,
        device: Any = None,
        attrs: Mapping[str, Any] | None = None,
        backend: str | None = None,
        bodies: Sequence[Cluster] = (),
    ) -> tuple[Value, ...]:
        """Add an op with one result per entry of `data`; None stands for unknown numbers."""
        if not isinstance(data, list | tuple) or not data:
            raise InvalidTypeError(f"data must be a list with one entry per result of {op!r}.")
        grads = [None] * len(data) if grad is None else grad
        if not isinstance(grads, list | tuple) or len(grads) != len(data):
            raise InvalidValueError(f"grad must list {len(data)} gradients, one per result.")
        results = [
            checked_result(f"{name or op}:{i}", array, grads[i], device=device)
            for i, array in enumerate(data)
        ]
        return self._build("op", op, name, inputs, results, attrs, backend, bodies).outputs

    @contextmanager
    def cluster(self, name: str, *, class_name: str | None = None) -> Iterator[Cluster]:
        """Put the nodes made in the block into a cluster.

        Dots in `name` nest, and a name that was used before opens that cluster again.
        """
        labels = checked_text(name, "A cluster's name").split(".")
        *outer_labels, label = labels if all(labels) else [name]
        parent = self._current
        for outer_label in outer_labels:
            parent = self._child_cluster(parent, outer_label)
        cluster = self._child_cluster(parent, label)
        if class_name is not None:
            cluster.class_name = str(class_name)
        with self._inside(cluster):
            yield cluster

    @contextmanager
    def body(self, name: str) -> Iterator[Cluster]:
        """Make a body for `op(..., bodies=[...])`. In the block, `input` and `output` are its."""
        label = checked_text(name, "A body's name")
        body = self._add_cluster(_path_under(self._current, label), label, self._current)
        body._is_body = True
        with self._inside(body):
            yield body

    def output(self, *values: Value, name: str | None = None) -> None:
        """Declare results of the graph or, inside `body`, what that body returns."""
        self._check_values(values, "output")
        if name is not None:
            checked_text(name, "An output's name")
            if len(values) != 1:
                raise InvalidValueError(f"name= names one output, but {len(values)} were given.")
        around = self._current._lineage() if self._current else []
        body = next((cluster for cluster in around if cluster._is_body), None)
        for value in values:
            if body is None:
                self._add_output(value, name)
            else:
                body._returned.append(value)
        self._changed()

    def mark(self, nodes: Iterable[Node | Value | int | str]) -> None:
        """Mark these nodes, such as a search's result, and no others."""
        chosen = set(self._nodes_of(nodes))
        for node in self._nodes.values():
            node._marked = node in chosen
        self._changed()

    def delete(self, *nodes: Node | Value | int | str) -> None:
        """Remove nodes that nothing else reads. Other ids stay, and these are never reused."""
        doomed = dict.fromkeys(self._node(node) for node in nodes)
        for node in doomed:
            readers = [r.name for v in node.outputs for r in v._consumers if r not in doomed]
            if readers:
                raise InvalidValueError(
                    f"Cannot delete {node.name!r}: it is read by {', '.join(readers[:5])}. "
                    "Delete its consumers first, or in the same call."
                )
        for node in doomed:
            self._remove_node(node)
        self._outputs = [entry for entry in self._outputs if entry[1].producer not in doomed]
        for cluster in self._clusters.values():
            cluster._returned = [v for v in cluster._returned if v.producer not in doomed]
            if cluster.owner in doomed:
                cluster.owner = next((n for n in self.nodes if cluster in n.bodies), None)
        if self.error and self.error.node in doomed:
            self.error = None
        self._changed()

    def _build(
        self,
        kind: Kind,
        op: str,
        name: str | None,
        inputs: Sequence[Value],
        results: Sequence[Result],
        attrs: Mapping[str, Any] | None,
        backend: str | None = None,
        bodies: Sequence[Cluster] = (),
    ) -> Node:
        checked_text(op, "An op's name")
        if name is not None:
            checked_text(name, "A node's name")
        self._check_values(inputs, op)
        if not isinstance(bodies, list | tuple):
            raise InvalidTypeError(f"bodies must be a list of clusters, got {bodies!r}.")
        owned = [self._cluster(body) for body in bodies]
        tensors = [result.tensor for result in results]
        node = self._add_node(
            kind, op, inputs, tensors, name=name, cluster=self._current, attrs=checked_attrs(attrs)
        )
        for value, result in zip(node.outputs, results, strict=True):
            value._grad_tensor, value._inferred = result.grad, result.inferred
        node.backend = None if backend is None else str(backend)
        self._attach_bodies(node, owned)
        self._changed()
        return node

    def _check_values(self, values: Sequence[Value], call: str) -> None:
        for position, value in enumerate(values):
            if not isinstance(value, Value):
                hint = "use its .output" if isinstance(value, Node) else "wrap it in g.constant()"
                raise InvalidTypeError(
                    f"Input {position} of {call!r} is a {type(value).__name__}, "
                    f"not a Value: {hint}."
                )
            self._node(value)

    def _child_cluster(self, parent: Cluster | None, label: str) -> Cluster:
        path = _path_under(parent, label)
        return self._clusters.get(path) or self._add_cluster(path, label, parent)

    @contextmanager
    def _inside(self, cluster: Cluster) -> Iterator[None]:
        outer, self._current = self._current, cluster
        try:
            yield
        finally:
            self._current = outer


def _path_under(parent: Cluster | None, label: str) -> str:
    return label if parent is None else f"{parent.path}.{label}"
