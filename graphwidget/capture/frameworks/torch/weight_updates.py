"""Tells updates of weights from the computation, so that it does not flood the picture."""

import weakref
from collections.abc import Iterable
from typing import Any

import torch

from graphwidget.capture.frameworks.torch.modules import ModuleTracker
from graphwidget.capture.frameworks.torch.storage import Keeper
from graphwidget.model import Graph, Node, Value
from graphwidget.tensors.torch.compat import unobserved

_HANDLES = ("data", "detach")


class WeightUpdates:
    """An op is an update if it starts from a weight's `.grad`, or writes a weight after backward.

    What only led up to such ops, as a weight's decay does, is known too late and is pruned.
    """

    def __init__(self, graph: Graph, keeper: Keeper, modules: ModuleTracker) -> None:
        self._graph = graph
        self._keeper = keeper
        self._modules = modules
        self._derived: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._grads: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._first_id: int | None = None
        self._read_by_updates: set[Node] = set()

    def start(self) -> None:
        """Call once there are gradients to update with."""
        if self._first_id is None:
            self._first_id = self._graph.editor.next_id

    def note_grad(self, grad: torch.Tensor, *, is_update: bool) -> None:
        """Writing any `.grad` is an update. `is_update` says that reading this one is too."""
        self.start()
        (self._derived if is_update else self._grads)[id(grad)] = grad

    def note_op(self, operands: Iterable[Value], results: list[torch.Tensor]) -> None:
        """Call for an op that `includes` took. Its operands are pruned unless others read them."""
        self._read_by_updates.update(value.producer for value in operands)
        for tensor in results:
            self._derived[id(tensor)] = tensor

    def includes(self, op: str, operands: list[torch.Tensor], written: list[torch.Tensor]) -> bool:
        if self._first_id is None:
            return False
        if op.startswith("_amp_") or any(map(self._is_update_of, written)):
            return True
        derived = [id(tensor) in self._derived for tensor in operands]
        return any(derived) and all(
            is_derived or self._is_weight(tensor)
            for tensor, is_derived in zip(operands, derived, strict=True)
        )

    def prune(self) -> None:
        """Call when the graph has its outputs and clusters."""
        if self._first_id is None:
            return
        results = {value.producer for value in self._graph.outputs}
        outside = set(self._modules.scopes.outside.members)
        removed: dict[Node, None] = {}
        for node in reversed(self._graph.nodes):
            if node.id < self._first_id:
                break
            if node in results or (node.kind == "op" and node not in outside):
                continue
            unread = all(reader in removed for value in node.outputs for reader in value.readers)
            if unread and (node in self._read_by_updates or _is_handle_on_a_leaf(node)):
                removed[node] = None
                self._read_by_updates.update(value.producer for value in node.inputs)
        if removed:
            self._graph.delete(*removed)

    def _is_update_of(self, written: Any) -> bool:
        if id(written) in self._derived or id(written) in self._grads:
            return True
        if not self._modules.is_outside:
            return False
        return self._is_weight(written) or (written.requires_grad and written.is_leaf)

    def _is_weight(self, tensor: torch.Tensor) -> bool:
        with unobserved():
            memory = self._keeper.memory_of(tensor)
        return isinstance(tensor, torch.nn.Parameter) or (memory is not None and memory.weight)


def _is_handle_on_a_leaf(node: Node) -> bool:
    return node.op in _HANDLES and node.inputs[0].producer.kind != "op"
