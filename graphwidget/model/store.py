"""A graph as it is read: its parts, and the ways to look them up."""

import functools
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphwidget.errors import InvalidTypeError, InvalidValueError, UnknownNameError, suggestion
from graphwidget.model.editor import Editor
from graphwidget.model.part import Part
from graphwidget.model.parts import Cluster, Failure, Node, Value
from graphwidget.model.patterns import select
from graphwidget.model.unkept import unkept_in

Target = Value | Node | Cluster | str
"""A value, a node's first output or a cluster's result; or a node's name or a cluster's path."""


class GraphStore(Part):
    INTERNAL = Part.INTERNAL | {"cluster_for", "node_for", "nodes_for", "value_for"}

    name: str
    error: Failure | None
    notes: list[str]
    """Limits of the source that the view shows, such as "values per module only"."""

    def __init__(self, name: str = "graph") -> None:
        self.annotations = None
        self.name, self.error, self.notes = str(name), None, []

    @functools.cached_property
    def editor(self) -> Editor:
        """Made on first use, since a subclass may assign before it calls `__init__`."""
        return Editor(self)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, in creation order."""
        return self.editor.cached("nodes", lambda: tuple(self.editor.by_id.values()))

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        """Every cluster by its path, parents before their children."""
        return ClustersByPath(self.editor)

    @property
    def inputs(self) -> tuple[Value, ...]:
        return tuple(
            node.output
            for node in self.nodes
            if node.kind == "input"
            and not (node.cluster and any(c.is_body for c in node.cluster.lineage()))
        )

    @property
    def outputs(self) -> tuple[Value, ...]:
        return tuple(value for _, value in self.editor.outputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        """Where each of `outputs` stood in the result, such as `logits` or `1.0`."""
        return tuple(name for name, _ in self.editor.outputs)

    def __getitem__(self, key: int | str) -> Node:
        by_id, by_name, next_id = self.editor.by_id, self.editor.by_name, self.editor.next_id
        if isinstance(key, str):
            return by_name[key] if key in by_name else self._output_node(key)
        if isinstance(key, bool) or not isinstance(key, numbers.Integral):
            raise InvalidTypeError(f"Nodes are looked up by id or name, got {key!r}.")
        if key in by_id:
            return by_id[key]
        if 0 <= key < next_id:
            raise UnknownNameError(f"Node {key} of graph {self.name!r} was deleted.")
        known = f"ids run from 0 to {next_id - 1}" if next_id else "it is empty"
        raise UnknownNameError(f"Graph {self.name!r} has no node with id {key}: {known}.")

    def _output_node(self, name: str) -> Node:
        outputs = dict(self.editor.outputs[::-1])
        if name in outputs and not outputs[name].index:
            return outputs[name].producer
        if name in outputs:  # The node's `output` would be another value.
            place = self.output_names.index(name)
            hint = f" That is one of several results of an op: use g.outputs[{place}]."
        elif name in self.editor.by_path:
            hint = f" That is a cluster: use g.clusters[{name!r}]."
        else:
            hint = suggestion(name, self._ipython_key_completions_())
            if not hint and (paths := suggestion(name, self.editor.by_path)):
                hint = f"{paths[:-1]}, in g.clusters?"
        raise UnknownNameError(f"Graph {self.name!r} has no node named {name!r}.{hint}")

    def _ipython_key_completions_(self) -> list[str]:
        outputs = (name for name, value in self.editor.outputs if not value.index)
        return list(dict.fromkeys([*outputs, *self.editor.by_name]))

    def __contains__(self, item: object) -> bool:
        if isinstance(item, str):
            named = (value for name, value in self.editor.outputs if name == item)
            return item in self.editor.by_name or any(not value.index for value in named)
        if isinstance(item, Value):
            item = item.producer
        if isinstance(item, Node):
            return self.editor.by_id.get(item.id) is item
        return isinstance(item, numbers.Integral) and item in self.editor.by_id

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.editor.by_id)

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        return {**self.fields(), "parts": [(part, part.fields()) for part in self.editor.parts()]}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for part, own_fields in fields.pop("parts"):
            part.__setstate__(own_fields)
        super().__setstate__(fields)

    def __repr__(self) -> str:
        failed = f", failed at {self.error.node.name!r}" if self.error else ""
        if unkept := unkept_in(self.nodes):
            remedy = "recompute() or keep=" if self.editor.held_call else "keep="
            failed += f"; {unkept} not kept: see {remedy}"
        return (
            f"<Graph {self.name!r}: {len(self):,} nodes, {len(self.clusters):,} clusters, "
            f"{len(self.inputs)} in, {len(self.outputs)} out{failed}>"
        )

    def find(self, op: str | None = None, cluster: str | Cluster | None = None) -> list[Node]:
        """The nodes with this op, inside this cluster at any depth, in creation order.

        Both may be globs: `*` and `?` are wildcards, unless an op or a path is spelled just so.
        """
        if isinstance(cluster, str) and (paths := select(cluster, self.editor.by_path)):
            inside = {node for path in paths for node in self.editor.by_path[path].nodes}
            nodes: Iterable[Node] = sorted(inside, key=lambda node: node.id)
        else:
            nodes = self.nodes if cluster is None else self.cluster_for(cluster).nodes
        if op is None:
            return list(nodes)
        if not isinstance(op, str):
            raise InvalidTypeError(f"find needs the name of an op or a glob, got {op!r}.")
        is_glob = "*" in op or "?" in op
        wanted = select(op, {node.op for node in self.nodes}) if is_glob else [op]
        return [node for node in nodes if node.op in wanted]

    def node_for(self, key: Node | Value | int | str) -> Node:
        """The node that a user means, checked to be a living part of this graph."""
        node = key.producer if isinstance(key, Value) else key
        if not isinstance(node, Node):
            return self[node]
        if node.editor is not self.editor:
            raise InvalidValueError(
                f"{node.name!r} belongs to another graph ({node.graph.name!r}), "
                f"not to {self.name!r}."
            )
        if node not in self:
            raise InvalidValueError(f"Node {node.id} ({node.name!r}) was deleted.")
        return node

    def nodes_for(self, keys: Iterable[Node | Value | int | str]) -> list[Node]:
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            raise InvalidTypeError(f"Expected a list of nodes, ids or names, got {keys!r}.")
        return [self.node_for(key) for key in keys]

    def cluster_for(self, key: Cluster | str) -> Cluster:
        if isinstance(key, Cluster):
            if key.editor is not self.editor:
                raise InvalidValueError(f"Cluster {key.path!r} belongs to another graph.")
            return key
        if not isinstance(key, str):
            raise InvalidTypeError(f"Expected a cluster or its path, got {key!r}.")
        return self.clusters[key]

    def value_for(self, target: Target) -> Value:
        """A name is a node's, then a cluster's path, then an output's."""
        if isinstance(target, str):
            outputs = dict(self.editor.outputs[::-1])
            tables: list[Mapping[str, Target]] = [self.editor.by_name, self.editor.by_path, outputs]
            name = target
            if (found := next((table[name] for table in tables if name in table), None)) is None:
                near = suggestion(name, [*outputs, *self.editor.by_path, *self.editor.by_name])
                raise UnknownNameError(
                    f"Graph {self.name!r} has no node or cluster {name!r}.{near}"
                )
            target = found
        if isinstance(target, Cluster):
            return self.cluster_for(target).output
        if not isinstance(target, Node | Value):
            raise InvalidTypeError(
                f"Expected a value, node, cluster, name or path, got {target!r}."
            )
        node = self.node_for(target)
        return target if isinstance(target, Value) else node.output


class ClustersByPath(Mapping[str, Cluster]):
    """A read-only view of a graph's clusters, which answers a typo with the nearest paths."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def __getitem__(self, path: str) -> Cluster:
        clusters = self._editor.by_path
        if path not in clusters:
            raise UnknownNameError(
                f"Graph {self._editor.graph.name!r} has no cluster {path!r}."
                f"{suggestion(str(path), clusters)}"
            )
        return clusters[path]

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._editor.by_path)

    def get(self, path: str, default: Any = None) -> Any:
        return self._editor.by_path.get(path, default)

    def copy(self) -> dict[str, Cluster]:
        return dict(self._editor.by_path)

    def __contains__(self, path: object) -> bool:
        return path in self._editor.by_path

    def __iter__(self) -> Iterator[str]:
        return iter(self._editor.by_path)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._editor.by_path)

    def __len__(self) -> int:
        return len(self._editor.by_path)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __repr__(self) -> str:
        return repr(self._editor.by_path)
