"""Which consumer sent a NaN or Inf back to a value that has several."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from graphwidget.model import Graph, Node, Value
from graphwidget.tensors.torch_arrays import has_numbers, local_part, unobserved


class NonfiniteProbes:
    """Only shared values are probed: any other's gradient is what its one consumer sent."""

    def __init__(self) -> None:
        self._probed: set[Node] = set()
        self._ranges: list[tuple[Node, Value, Any]] = []

    def is_needed(self, node: Any, op: Node) -> bool:
        return _spans_ops(node) or any(len(value._consumers) > 1 for value in op._inputs)

    def attach(self, node: Any, op: Node, edges: Iterable[list[Value]]) -> list[Any]:
        """Probe an autograd node of `op`. `edges` has the values that each of its edges feeds."""
        self._probed.add(op)
        targets = [
            (position, value)
            for position, values in enumerate(edges)
            for value in values
            if len(value._consumers) > 1 and (op in value._consumers or _spans_ops(node))
        ]
        return [node.register_hook(partial(self._on_sent, op, targets))] if targets else []

    def finish(self, graph: Graph) -> None:
        ranges, self._ranges = self._ranges, []
        by_device: dict[Any, list[tuple[Node, Value, Any]]] = {}
        for entry in ranges:
            by_device.setdefault((entry[2].device, entry[2].dtype), []).append(entry)
        bad = set()
        for entries in by_device.values():
            finite = torch.stack([bounds for _, _, bounds in entries]).isfinite().all(1).tolist()
            bad |= {
                (op, value) for (op, value, _), ok in zip(entries, finite, strict=True) if not ok
            }
        # In a healthy pass nobody asks, and reading every weight's gradient would be wasted.
        for op in graph.nodes if bad else ():
            if op in self._probed:
                op._nonfinite_grads = tuple(
                    position
                    for position, value in enumerate(op._inputs)
                    if (op, value) in bad or (len(value._consumers) == 1 and _has_bad_grad(value))
                )

    def _on_sent(self, op: Node, targets: list[tuple[int, Value]], sent: Any, _: Any) -> None:
        with unobserved():
            for position, value in targets:
                if sent[position] is not None and (bounds := _bounds(sent[position])) is not None:
                    self._ranges.append((op, value, bounds))


def _spans_ops(node: Any) -> bool:
    """An `autograd.Function` has one node for all of its ops, tagged with the last."""
    return isinstance(node, BackwardCFunction)


def _bounds(grad: Any) -> Any:
    """Finite just if all of `grad` is. It stays on the device."""
    grad = local_part(grad).detach()
    if grad.is_sparse:
        grad = grad._values()
    if grad.layout is not torch.strided or grad.is_nested or not has_numbers(grad):
        return None
    if grad.is_complex():
        grad = torch.view_as_real(grad.resolve_conj())
    if grad.element_size() == 1:
        grad = grad.float()
    return torch.stack(grad.aminmax()) if grad.numel() else None


def _has_bad_grad(value: Value) -> bool:
    stats = value.grad_stats
    return stats is not None and bool(stats.nan or stats.inf)
