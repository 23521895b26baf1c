"""One op, input, parameter, constant or statement."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphwidget.home_folder import without_home
from graphwidget.model.attributes import Attributes
from graphwidget.model.pickling import fields_of, shallow_copy

if TYPE_CHECKING:
    from graphwidget.model.cluster import Cluster
    from graphwidget.model.dot_style import DotAttrs
    from graphwidget.model.store import GraphStore
    from graphwidget.model.value import Value

Kind = Literal["input", "parameter", "constant", "op", "statement"]


class Source(NamedTuple):
    """The line of the user's code that made a node."""

    file: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        return f"{without_home(self.file)}:{self.line}" + (f": {self.text}" if self.text else "")


class Node:
    """A box in the picture. It has at least one output, if only a placeholder."""

    __slots__ = (
        "__weakref__",
        "_attr_types",
        "_attrs",
        "_dot_attrs",
        "_edge_attrs",
        "_graph",
        "_inputs",
        "_marked",
        "_nonfinite_grads",
        "backend",
        "bodies",
        "cluster",
        "id",
        "kind",
        "name",
        "op",
        "outputs",
        "overwrites",
        "source",
    )

    def __init__(self, graph: GraphStore, id: int, name: str, op: str, kind: Kind) -> None:
        self._graph = graph
        self.id = id
        self.name = name
        self.op = op
        self.kind = kind
        self.cluster: Cluster | None = None
        self.outputs: tuple[Value, ...] = ()
        self.bodies: tuple[Cluster, ...] = ()
        self.overwrites: int | None = None
        self.source: Source | None = None
        self.backend: str | None = None
        self._inputs: list[Value] = []
        self._attrs: dict[str, Any] = {}
        self._attr_types: dict[str, type] | None = None
        self._marked = False
        # The look that a DOT file gave this node, and its edges by input position.
        self._dot_attrs: DotAttrs | None = None
        self._edge_attrs: dict[int, DotAttrs] | None = None
        # Input positions to which this op's own backward sent a NaN or Inf; None if unknown.
        self._nonfinite_grads: tuple[int, ...] | None = None

    @property
    def inputs(self) -> tuple[Value, ...]:
        return tuple(self._inputs)

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def attrs(self) -> Attributes:
        return Attributes(self)

    @property
    def marked(self) -> bool:
        return self._marked

    @marked.setter
    def marked(self, marked: bool) -> None:
        self._marked = bool(marked)
        self._graph._changed()

    __copy__ = shallow_copy

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {"_graph": self._graph} if self in self._graph else fields_of(self)

    def __repr__(self) -> str:
        operands = [value.name for value in self._inputs[:6]] + ["..."] * (len(self._inputs) > 6)
        call = f"{self.op}({', '.join(operands)})" if operands or self.kind == "op" else self.kind
        types = [value._type_text() for value in self.outputs[:3]]
        types += ["..."] * (len(self.outputs) > 3)
        return f"<Node {self.id} {self.name!r}: {call} -> {', '.join(types)}>"
