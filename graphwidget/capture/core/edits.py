"""The edits of a rerun: which value each is due at, and whether the run reached it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphwidget.capture.core.generators import Generators
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_keys import Key, OpKeys, leaf_key
from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Graph, Node, Value, facts
from graphwidget.model.edits import EDIT_OP, Edit
from graphwidget.tensors import Description


class PlannedEdit(NamedTuple):
    key: Key
    """That of an op, a leaf, or the call whose result it is."""
    output: int
    edit: Edit


class Edits(Observer):
    """A recorder takes the edits of each new value, and adds a node for each."""

    def __init__(
        self, graph: Graph, keys: OpKeys, generators: Generators, plan: Sequence[PlannedEdit]
    ) -> None:
        self.origins: dict[Node, PlannedEdit] = {}
        self._graph, self._keys, self._generators = graph, keys, generators
        self._waiting: dict[Key, list[PlannedEdit]] = {}
        for planned in plan:
            self._waiting.setdefault(planned.key, []).append(planned)
        self._due: dict[Value, list[PlannedEdit]] = {}
        self._as_hooks: set[Node] = set()
        self._taken: list[PlannedEdit] = []
        self._refusal: GraphWidgetError | None = None

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        if node.op == EDIT_OP and self._taken:
            self.origins[node] = self._taken.pop(0)
            if scope is not None and self.origins[node].key == self._keys.of_scope(scope):
                self._as_hooks.add(node)
        key = self._keys.of[node]
        if key in self._waiting and all(p.output < len(node.outputs) for p in self._waiting[key]):
            for planned in self._waiting.pop(key):
                self._due.setdefault(node.outputs[planned.output], []).append(planned)

    @property
    def awaits_leaves(self) -> bool:
        return any(isinstance(key, tuple) and key[0] == "leaf" for key in self._waiting)

    def awaits_leaf(self, name: str) -> bool:
        return leaf_key(name) in self._waiting

    def awaits_op(self, scope: ScopeCall, op: str) -> bool:
        """Whether the op that is about to run will be edited."""
        return self._keys.of_next(scope, op) in self._waiting

    def take(self, value: Value | None) -> list[Edit]:
        return self._take(self._due.pop(value, [])) if value is not None else []

    def take_at_return(self, scope: ScopeCall) -> list[Edit]:
        return self._take(self._waiting.pop(self._keys.of_scope(scope), []))

    def result(self, edit: Edit, old: Description, copy: Callable[[], Any]) -> Any:
        """See `Edit.result`. The call's own random numbers stay as they were."""
        try:
            with self._generators.forked():
                return edit.result(old, copy)
        except GraphWidgetError as refusal:
            self._refusal = refusal  # The user's code may swallow it.
            raise

    def finish(self) -> None:
        """An edited weight sits where it is first read."""
        for node in self.origins:
            leaf, readers = node.inputs[0].producer, node.output.consumers
            if leaf.kind in ("parameter", "constant") and readers:
                self._graph.editor.move(node, readers[0].cluster)
                self._graph.editor.move(leaf, readers[0].cluster)

    def check(self) -> None:
        """Raise unless every edit was made."""
        if self._refusal is not None:
            raise self._refusal
        outlined = [plan for value, plan in self._due.items() if facts.INFERRED.of(value)]
        for planned, *_ in (*self._waiting.values(), *outlined):
            failure = self._graph.error
            cause = f"It raised {failure.message}" if failure else "It took another path."
            raise InvalidValueError(f"The run never reached {planned.edit.label!r}. {cause}")
        for value, (planned, *_) in self._due.items():
            raise InvalidValueError(
                f"{planned.edit.label!r} cannot be edited: {value.producer.op} stands for work "
                "that the recording does not run itself. Edit a value before or after it."
            )
        for node, planned in self.origins.items():
            if node not in self._as_hooks and (write := _lost_write(self._graph, node)):
                raise InvalidValueError(
                    f"{planned.edit.label!r} is a view, and its replacement would miss the write "
                    f"{write.name!r}. Edit that write, or the value that it is a view of."
                )

    def _take(self, plan: list[PlannedEdit]) -> list[Edit]:
        self._taken += plan
        return [planned.edit for planned in plan]


def _lost_write(graph: Graph, edit: Node) -> Node | None:
    """A write to the old memory or the new, after which the other is still read."""
    old, new = (value.tensor.description.storage for value in (edit.inputs[0], edit.output))
    if old is None or old == new or edit.inputs[0].producer.kind != "op":
        return None
    last_read, results = {old: -1, new: -1}, set(graph.outputs)
    writes = []
    for node in graph.nodes:
        for value in node.outputs:
            if (storage := value.tensor.description.storage) in last_read:
                reads = [graph.editor.next_id] if value in results else []
                reads += [reader.id for reader in value.readers]
                last_read[storage] = max([last_read[storage], *reads])
                if node.id > edit.id and node.overwrites is not None:
                    writes.append((node, new if storage == old else old))
    return next((node for node, other in writes if last_read[other] > node.id), None)
