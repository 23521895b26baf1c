"""The edits of a rerun: which value each is due at, and whether the run reached it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphwidget.capture.core.generators import Generators
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_keys import Key, OpKeys, leaf_key
from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Graph, Node, Value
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
        self._taken: list[PlannedEdit] = []
        self._refusal: GraphWidgetError | None = None

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        if node.op == EDIT_OP and self._taken:
            self.origins[node] = self._taken.pop(0)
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
        for planned, *_ in self._waiting.values():
            failure = self._graph.error
            cause = f"It raised {failure.message}" if failure else "It took another path."
            raise InvalidValueError(f"The run never reached {planned.edit.label!r}. {cause}")
        for value, (planned, *_) in self._due.items():
            raise InvalidValueError(
                f"{planned.edit.label!r} cannot be edited: {value.producer.op} stands for work "
                "that the recording does not run itself. Edit a value before or after it."
            )

    def _take(self, plan: list[PlannedEdit]) -> list[Edit]:
        self._taken += plan
        return [planned.edit for planned in plan]
