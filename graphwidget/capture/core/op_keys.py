"""What tells an op in another run of the same call, even after a change upstream."""

from collections import Counter
from collections.abc import Hashable

from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.scopes import ScopeCall, ScopeTree
from graphwidget.model import Node
from graphwidget.model.edits import EDIT_OP

Key = Hashable


class OpKeys(Observer):
    """An op is the n-th of its kind in a call, which is the n-th of its name in its caller.

    A leaf goes by its name, and an edit by what it replaces. Pass it the nodes in their order.
    """

    def __init__(self, scopes: ScopeTree) -> None:
        self.of: dict[Node, Key] = {}
        self._calls = scopes.calls
        self._of_scope: dict[ScopeCall, Key] = {scopes.outside: ()}
        self._counts: Counter[Key] = Counter()

    def of_scope(self, scope: ScopeCall) -> Key:
        for call in self._calls[len(self._of_scope) - 1 :]:
            assert call.parent is not None
            self._of_scope[call] = self._counted((self._of_scope[call.parent], "call", call.key))
        return self._of_scope[scope]

    def of_next(self, scope: ScopeCall, op: str) -> Key:
        kind = (self.of_scope(scope), op)
        return (*kind, self._counts[kind])

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        if scope is None:
            self.of[node] = leaf_key(node.name)
        elif node.op == EDIT_OP:
            edited = node.inputs[0]
            self.of[node] = self._counted((self.of.get(edited.producer), edited.index, EDIT_OP))
        else:
            self.of[node] = self._counted((self.of_scope(scope), node.op))

    def _counted(self, kind: tuple[Key, ...]) -> Key:
        self._counts[kind] += 1
        return (*kind, self._counts[kind] - 1)


def leaf_key(name: str) -> Key:
    return ("leaf", name)
