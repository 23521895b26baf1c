"""Notes what autograd saves for each op, without keeping or unpacking any of it."""

import itertools
import weakref
from typing import Any

import torch

from graphwidget.capture.frameworks.torch import compat
from graphwidget.model import Graph, Node
from graphwidget.model.facts.costs import KNOWS_SAVED, SAVED, WEIGHT, Weight
from graphwidget.tensors.torch.arrays import storage_of

_WEIGHT = -1
_NARROW = {torch.float64: torch.float16, torch.int64: torch.int8}
# Autograd hides the node of an in-place op on a view. These ops save their result.
_SAVING_RESULT = frozenset(
    "relu relu_ leaky_relu leaky_relu_ elu elu_ selu selu_ sigmoid_ tanh_ exp_ sqrt_".split()  # noqa: SIM905
)


class SavedTensors:
    """Every method expects `unobserved` to hold."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._first_node = compat.next_node_number()
        self._seen: set[int] = set()
        self._numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._counter = itertools.count()
        self._weights: dict[object, tuple[int, Any]] = {}
        self._is_readable = True

    def note_weight(self, node: Node, tensor: torch.Tensor, owned_name: str | None) -> None:
        # A weight without a name is held, so that its id is not reused.
        entry = node.id, None if owned_name else tensor
        first_id, _ = self._weights.setdefault(owned_name or id(tensor), entry)
        WEIGHT.set(node, Weight(first_id, tensor.requires_grad))
        if (storage := storage_of(tensor)) is not None:
            self._numbers[storage] = _WEIGHT

    def note(self, op: Node, last: Any) -> None:
        """`last` is the autograd node of a result. New ones before it are the op's too."""
        if op.kind != "op" or not self._is_readable or compat.is_in_backward():
            return
        if not self._seen:
            KNOWS_SAVED.set(self._graph, True)
        pending, tensors = [last], []
        while pending:
            node = pending.pop()
            if node is None or (number := compat.node_number(node)) in self._seen:
                continue
            self._seen.add(number)
            if number < self._first_node:
                continue
            if (saved := compat.saved_by(node)) is None:
                self._is_readable = False
                return KNOWS_SAVED.set(self._graph, None)
            tensors += saved
            pending += [edge[0] for edge in node.next_functions]
        if tensors:
            self._add(op, tensors)

    def note_written_view(self, op: Node, view: Any) -> None:
        if op.op in _SAVING_RESULT and not compat.is_in_backward():
            self._add(op, [view] * (not compat.are_saved_tensors_packed()))

    def finish(self) -> None:
        self._weights.clear()
        self._numbers.clear()

    def _add(self, op: Node, tensors: list[torch.Tensor]) -> None:
        found = dict(SAVED.of(op) or ())
        for tensor in tensors:
            if isinstance(tensor, torch.nn.Parameter) or _is_python_number(tensor):
                continue
            if (storage := storage_of(tensor)) is not None:
                if (number := self._numbers.get(storage)) is None:
                    number = self._numbers[storage] = next(self._counter)
                if number != _WEIGHT:
                    found[number] = storage.nbytes()
        if found:
            SAVED.set(op, tuple(found.items()))


def _is_python_number(tensor: torch.Tensor) -> bool:
    """The 2 of `x * 2` is saved as a tensor. Unlike a real one, it yields to any narrower dtype."""
    if tensor.ndim or (narrow := _NARROW.get(tensor.dtype)) is None:
        return False
    return bool(torch.result_type(tensor, torch.empty((), dtype=narrow, device="cpu")) == narrow)
