"""Building and editing a graph by hand. A call that raises leaves the graph as it was."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model.arguments import Result, checked_attrs, checked_result, checked_text
from graphwidget.model.editor import path_under
from graphwidget.model.facts import INFERRED
from graphwidget.model.parts import Cluster, Kind, Node, Value
from graphwidget.model.store import GraphStore
from graphwidget.tensors import Shape


class Graph(GraphStore):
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
        with self.editor.batch():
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
            parent = self.editor.child_cluster(parent, outer_label)
        cluster = self.editor.child_cluster(parent, label)
        if class_name is not None:
            cluster.class_name = str(class_name)
        with self._inside(cluster):
            yield cluster

    @contextmanager
    def body(self, name: str) -> Iterator[Cluster]:
        """Make a body for `op(..., bodies=[...])`. In the block, `input` and `output` are its."""
        label = checked_text(name, "A body's name")
        body = self.editor.add_cluster(path_under(self._current, label), label, self._current)
        body.is_body = True
        with self._inside(body):
            yield body

    def output(self, *values: Value, name: str | None = None) -> None:
        """Declare results of the graph or, inside `body`, what that body returns."""
        self._check_values(values, "output")
        if name is not None:
            checked_text(name, "An output's name")
            if len(values) != 1:
                raise InvalidValueError(f"name= names one output, but {len(values)} were given.")
        around = self._current.lineage() if self._current else []
        body = next((cluster for cluster in around if cluster.is_body), None)
        for value in values:
            if body is None:
                self.editor.add_output(value, name)
            else:
                body.returned = (*body.returned, value)
        self.editor.changed()

    def mark(self, nodes: Iterable[Node | Value | int | str]) -> None:
        """Mark these nodes, such as a search's result, and no others."""
        chosen = set(self.nodes_for(nodes))
        with self.editor.batch():
            for node in self.nodes:
                node.marked = node in chosen

    def delete(self, *nodes: Node | Value | int | str) -> None:
        """Remove nodes that nothing else reads. Other ids stay, and these are never reused."""
        doomed = dict.fromkeys(self.node_for(node) for node in nodes)
        for node in doomed:
            readers = [r.name for v in node.outputs for r in v.readers if r not in doomed]
            if readers:
                raise InvalidValueError(
                    f"Cannot delete {node.name!r}: it is read by {', '.join(readers[:5])}. "
                    "Delete its consumers first, or in the same call."
                )
        self.editor.remove_nodes(doomed)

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
        owned = [self.cluster_for(body) for body in bodies]
        tensors = [result.tensor for result in results]
        attrs = checked_attrs(attrs)
        with self.editor.batch():
            node = self.editor.add_node(
                kind, op, inputs, tensors, name=name, cluster=self._current, attrs=attrs
            )
            for value, result in zip(node.outputs, results, strict=True):
                value.grad_tensor = result.grad
                INFERRED.set(value, result.inferred or None)
            node.backend = None if backend is None else str(backend)
            self.editor.attach_bodies(node, owned)
        return node

    def _check_values(self, values: Sequence[Value], call: str) -> None:
        for position, value in enumerate(values):
            if not isinstance(value, Value):
                hint = "use its .output" if isinstance(value, Node) else "wrap it in g.constant()"
                raise InvalidTypeError(
                    f"Input {position} of {call!r} is a {type(value).__name__}, "
                    f"not a Value: {hint}."
                )
            self.node_for(value)

    @contextmanager
    def _inside(self, cluster: Cluster) -> Iterator[None]:
        outer, self._current = self._current, cluster
        try:
            yield
        finally:
            self._current = outer


_made: type[Graph] = Graph


def make_graphs_as(public: type[Graph]) -> None:
    """The public `Graph` lives above every room, and hands itself down through this."""
    global _made
    _made = public


def graph_of(part: Node | Value | Cluster) -> Graph:
    graph: Graph = part.editor.graph
    return graph


def new_graph(name: str = "graph") -> Graph:
    """An empty graph of the public class."""
    return _made(name)
