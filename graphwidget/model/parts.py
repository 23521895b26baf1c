"""Nodes, values and clusters. They refer to each other, so they share a file.

For pickle and `deepcopy`, each saves only the way to its graph, which saves the fields of all in
one flat list. Following edges would overflow the stack.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from graphwidget.errors import InvalidValueError
from graphwidget.home_folder import without_home
from graphwidget.model.attributes import Attributes
from graphwidget.model.part import Part, write
from graphwidget.model.shapes import keep_gradient
from graphwidget.tensors import Shape, Stats, Tensor

Kind = Literal["input", "parameter", "constant", "op", "statement"]


_WHY_UNREAD = {
    "absent": "the graph knows at most its shape and dtype.",
    "text": "the file has only a printed form of them.",
    "changed": "they were read live from a tensor that has changed since. Trace it again.",
    "dropped": "only its statistics were kept. See keep=, max_bytes and recompute().",
}


class Owner(Protocol):
    """What a part asks of its graph."""

    name: str

    @property
    def editor(self) -> Any: ...
    @property
    def outputs(self) -> tuple[Value, ...]: ...
    @property
    def clusters(self) -> Mapping[str, Cluster]: ...
    def __contains__(self, item: object) -> bool: ...


class Analyses(Protocol):
    """What parts and recorders ask of the public `Graph`: the answers come from rooms above."""

    def find_nonfinite(self) -> Any: ...
    def diagnose(self) -> Any: ...
    def attention_of(self, node: Node) -> NDArray[Any] | None: ...
    def cost_of(self, part: Node | Cluster) -> Any: ...
    def axes_of(self, value: Value) -> tuple[str | None, ...]: ...
    def labels_of(self, value: Value, axis: int | str, sample: int | None) -> list[str] | None: ...


def analyses(part: Part) -> Analyses:
    graph: Analyses = part.editor.graph
    return graph


class Source(NamedTuple):
    """The line of the user's code that made a node."""

    file: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        return f"{without_home(self.file)}:{self.line}" + (f": {self.text}" if self.text else "")


class Node(Part):
    """A box in the picture. It has at least one output, if only a placeholder."""

    __slots__ = (
        "backend",
        "bodies",
        "cluster",
        "graph",
        "id",
        "inputs",
        "kind",
        "marked",
        "name",
        "op",
        "outputs",
        "overwrites",
        "raw_attrs",
        "source",
    )
    INTERNAL = Part.INTERNAL | {"graph", "raw_attrs"}

    graph: Owner
    id: int
    name: str
    op: str
    kind: Kind
    cluster: Cluster | None
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    bodies: tuple[Cluster, ...]
    overwrites: int | None
    source: Source | None
    backend: str | None
    marked: bool
    raw_attrs: dict[str, Any]
    """What `attrs` wraps, for loops over every node."""

    @property
    def editor(self) -> Any:
        return self.graph.editor

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def attrs(self) -> Attributes:
        return Attributes(self)

    @property
    def cost(self) -> Any:
        """Its `flops`, `parameters`, `saved_bytes`, `seconds` and `backward_seconds`."""
        return analyses(self).cost_of(self)

    def attention(self) -> NDArray[Any] | None:
        """A fused attention op's weights as (batch, head, query, key), before dropout; else None.

        They are worked out from the op's operands on each call.
        """
        return analyses(self).attention_of(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"graph": self.graph} if self in self.graph else self.fields()

    def __repr__(self) -> str:
        operands = [value.name for value in self.inputs[:6]] + ["..."] * (len(self.inputs) > 6)
        call = f"{self.op}({', '.join(operands)})" if operands or self.kind == "op" else self.kind
        types = [value.type_text() for value in self.outputs[:3]]
        types += ["..."] * (len(self.outputs) > 3)
        return f"<Node {self.id} {self.name!r}: {call} -> {', '.join(types)}{_in_module(self)}>"


class Value(Part):
    """A tensor with its gradient. It has one producer, and an in-place op makes a new one."""

    __slots__ = ("grad_tensor", "index", "name", "producer", "readers", "tensor")
    INTERNAL = Part.INTERNAL | {"grad_tensor", "readers", "tensor", "type_text"}

    producer: Node
    index: int
    name: str
    tensor: Tensor
    grad_tensor: Tensor | None
    readers: tuple[Node, ...] | dict[Node, None]
    """The consumers, each once. A few are a tuple, which takes a quarter of the memory."""

    @property
    def editor(self) -> Any:
        return self.producer.graph.editor

    @property
    def shape(self) -> Shape | None:
        """None where even the rank is unknown."""
        return self.tensor.description.shape

    @property
    def dtype(self) -> str | None:
        return self.tensor.description.dtype

    @property
    def device(self) -> str | None:
        return self.tensor.description.device

    @property
    def placement(self) -> str | None:
        """How a sharded value is spread over devices."""
        return self.tensor.description.placement

    @property
    def consumers(self) -> tuple[Node, ...]:
        return tuple(self.readers)

    @property
    def data(self) -> NDArray[Any] | None:
        """A read-only dense array, or None if the numbers were not kept."""
        return _read_only(self.tensor)

    @property
    def grad(self) -> NDArray[Any] | None:
        return _read_only(self.grad_tensor)

    @grad.setter
    def grad(self, grad: Any) -> None:
        self.grad_tensor = keep_gradient(grad, self.shape, self.name)

    @property
    def stats(self) -> Stats | None:
        return self.tensor.stats

    @property
    def grad_stats(self) -> Stats | None:
        return None if self.grad_tensor is None else self.grad_tensor.stats

    @property
    def axes(self) -> tuple[str | None, ...]:
        """A name or None for each dimension. Merged axes read `batch*token`."""
        return analyses(self).axes_of(self)

    def labels(self, axis: int | str, *, sample: int | None = None) -> list[str] | None:
        """A string for each position on an axis, which is given by its number or its name.

        None if it has no labels, or if they differ between samples and `sample` picks none.
        """
        return analyses(self).labels_of(self, axis, sample)

    def type_text(self) -> str:
        if self.shape is None:
            return self.dtype or "?"
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype or ''}[{sizes}]"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if (data := self.data) is None:
            why = _WHY_UNREAD.get(self.tensor.state, "they cannot be read.")
            raise InvalidValueError(f"{self.name!r} has no elements: {why}")
        converted = data if dtype is None else data.astype(dtype, copy=False)
        if copy is False and converted is not data:
            raise InvalidValueError(f"{self.name!r} cannot be read as {dtype} without a copy.")
        return converted.copy() if copy and converted is data else converted

    def __getstate__(self) -> dict[str, Any]:
        node = self.producer
        is_listed = node in node.graph and node.outputs[self.index] is self
        return {"producer": node} if is_listed else self.fields()

    def __repr__(self) -> str:
        device = f" on {self.device}" if self.device else ""
        grad = ", with grad" if self.grad_tensor is not None else ""
        return f"<Value {self.name!r}: {self.type_text()}{device}{grad}{_in_module(self.producer)}>"


class Cluster(Part):
    """One call of a module, a scope, or the body of an op such as `If` or `scan`."""

    INTERNAL = Part.INTERNAL | {"graph", "is_body", "lineage", "members", "nested", "returned"}

    graph: Owner
    path: str
    label: str
    parent: Cluster | None
    class_name: str | None
    backend: str | None
    owner: Node | None
    """The first op outside this body that runs it."""
    is_body: bool
    nested: list[Cluster]
    members: dict[Node, None]
    """The nodes directly inside, as an ordered set."""
    returned: tuple[Value, ...]

    def __init__(
        self, graph: Owner, path: str, label: str, parent: Cluster | None, class_name: str | None
    ) -> None:
        write(self, "annotations", None)
        write(self, "graph", graph)
        write(self, "path", path)
        write(self, "label", label)
        write(self, "parent", parent)
        write(self, "class_name", class_name)
        write(self, "backend", None)
        write(self, "owner", None)
        write(self, "is_body", False)
        write(self, "nested", [])
        write(self, "members", {})
        write(self, "returned", ())

    @property
    def editor(self) -> Any:
        return self.graph.editor

    @property
    def children(self) -> tuple[Cluster, ...]:
        return tuple(self.nested)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes at any depth, in creation order."""
        found: list[Node] = []
        pending = [self]
        while pending:
            cluster = pending.pop()
            found.extend(cluster.members)
            pending.extend(cluster.nested)
        return tuple(sorted(found, key=lambda node: node.id))

    @property
    def inputs(self) -> tuple[Value, ...]:
        """A body's own arguments, then the values read inside but made outside."""
        inside = dict.fromkeys(self.nodes)
        arguments = [n.output for n in self.members if self.is_body and n.kind == "input"]
        read = (v for node in inside for v in node.inputs if v.producer not in inside)
        return tuple(dict.fromkeys([*arguments, *read]))

    @property
    def outputs(self) -> tuple[Value, ...]:
        """What the module or body returned, then any other value that leaves the cluster."""
        inside = dict.fromkeys(self.nodes)
        results = set(self.graph.outputs)
        leaving = (
            value
            for node in inside
            if node.kind != "parameter"
            for value in node.outputs
            if value in results or any(reader not in inside for reader in value.readers)
        )
        return tuple(dict.fromkeys([*self.returned, *leaving]))

    @property
    def output(self) -> Value:
        """The first of `outputs`."""
        if not (outputs := self.returned or self.outputs):
            raise InvalidValueError(f"No value leaves the cluster {self.path!r}.")
        return outputs[0]

    @property
    def cost(self) -> Any:
        """That of all ops inside, with each weight and each saved storage once."""
        return analyses(self).cost_of(self)

    def lineage(self) -> list[Cluster]:
        """This cluster, then its ancestors outwards."""
        lineage = [self]
        while (parent := lineage[-1].parent) is not None:
            lineage.append(parent)
        return lineage

    def __getstate__(self) -> dict[str, Any]:
        is_listed = self.graph.clusters.get(self.path) is self
        return {"graph": self.graph} if is_listed else self.fields()

    def __repr__(self) -> str:
        class_name = f" ({self.class_name})" if self.class_name else ""
        return f"<Cluster {self.path!r}{class_name}: {len(self.nodes)} nodes>"


class Failure(NamedTuple):
    """The op that raised, and what it said."""

    node: Node
    message: str


def _in_module(node: Node) -> str:
    """A weight's name says it already."""
    path = node.cluster and node.cluster.path
    return f", in {path}" if path and not node.name.startswith(f"{path}.") else ""


def _read_only(tensor: Tensor | None) -> NDArray[Any] | None:
    array = None if tensor is None else tensor.read()
    if array is None:
        return None
    view = array.view()
    view.flags.writeable = False
    return view
