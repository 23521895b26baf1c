"""Who sent a NaN or Inf back to a value: one of its consumers, a hook, or a custom backward."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction

from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.autograd.backward_code import (
    BackwardCode,
    name_function,
    name_hooks,
    users_hooks,
)
from graphwidget.model import Cause, Graph, Node, Position, Value, add_cause, facts
from graphwidget.tensors.torch.arrays import has_numbers, local_part
from graphwidget.tensors.torch.compat import is_zero_stand_in, stored_values, unobserved


class Custom(NamedTuple):
    """One autograd node of an `autograd.Function`."""

    op: Node
    code: BackwardCode | None
    """None for a module's hooks."""


class Probe(NamedTuple):
    sender: Node
    receiver: Value | None
    """None for a gradient that a custom function was given."""
    custom: Custom | None


class NonfiniteProbes:
    """Most values need no probe: their gradient is what their one consumer sent."""

    def __init__(self) -> None:
        self._probed: set[Node] = set()
        self._ranges: list[tuple[Probe, Any]] = []
        self._bad: set[Probe] = set()
        self._hooks: dict[Value, tuple[Any, ...]] = {}
        # After a probe has failed, the others prove nobody innocent.
        self._has_failed = False

    def note_hooks(self, tensor: torch.Tensor, values: Iterable[Value]) -> None:
        """Call for a tensor that may have hooks, before the backward pass."""
        tables = compat.backward_hooks(tensor), compat.accumulation_hooks(tensor)
        for value in values if users_hooks(*tables) else ():
            # A flaw that `.grad` held before is none of the hook's doing.
            if value not in self._hooks and tensor.is_leaf:
                self._on_sent([(0, Probe(value.producer, value, None))], [tensor.grad], None)
            self._hooks[value] = tables

    def clear(self) -> None:
        """Forget the backward passes so far."""
        self._probed.clear()
        self._ranges.clear()

    def is_needed(self, node: Any, op: Node) -> bool:
        return _spans_ops(node) or any(map(self._is_ambiguous, op.inputs))

    def attach(self, node: Any, op: Node, edges: Iterable[list[Value]]) -> list[Any]:
        """Probe an autograd node of `op`. `edges` has the values that each of its edges feeds."""
        self._probed.add(op)
        spans, custom, handles = _spans_ops(node), None, []
        # The ops inside a checkpoint run again, and answer for themselves.
        if spans and not hasattr(node, "run_function"):
            custom = Custom(
                op, None if node.name() == compat.MODULE_HOOKS_NODE else name_function(node)
            )
            handles.append(node.register_prehook(partial(self._on_given, Probe(op, None, custom))))
        targets = [
            (position, Probe(op, value, custom))
            for position, values in enumerate(edges)
            for value in values
            if custom or (self._is_ambiguous(value) and (spans or op in value.readers))
        ]
        if targets:
            handles.append(node.register_hook(partial(self._on_sent, targets)))
        return handles

    def finish(self, graph: Graph) -> None:
        ranges, self._ranges = self._ranges, []
        by_device: dict[Any, list[tuple[Probe, Any]]] = {}
        for probe, bounds in ranges:
            by_device.setdefault((bounds.device, bounds.dtype), []).append((probe, bounds))
        for entries in by_device.values():
            try:
                finite = torch.stack([bounds for _, bounds in entries]).isfinite().all(1).tolist()
            except RuntimeError:  # The device has failed or is full.
                self._has_failed = True
                break
            self._bad |= {probe for (probe, _), ok in zip(entries, finite, strict=True) if not ok}
        if self._has_failed:
            self._bad.clear()
            self._hooks.clear()
        bad = {(probe.sender, probe.receiver) for probe in self._bad}
        # The values inside a custom function have no gradients, but what it sent went through them.
        functions = {probe.sender for probe in self._bad if probe.custom is not None}
        # In a healthy pass nobody asks, and reading every weight's gradient would be wasted.
        for op in graph.nodes if bad else ():
            if op in self._probed:
                spoiled = (
                    Position(position)
                    for position, value in enumerate(op.inputs)
                    if (op, value) in bad
                    or (op in functions and value.grad_tensor is None)
                    or (not self._is_ambiguous(value) and _has_bad_grad(value))
                )
                facts.NONFINITE_GRADS.set(op, tuple(spoiled))

    def add_causes(self, graph: Graph, calls: Sequence[ScopeCall]) -> None:
        """Call after `finish`: note the user's code that turned finite gradients into others."""
        given_bad = {probe.custom for probe in self._bad if probe.receiver is None}
        for sender, value, custom in sorted(self._bad, key=_place):
            if value is not None and custom is not None and custom not in given_bad:
                code = custom.code or _module_hooks(sender, calls)
                _add_cause(graph, sender, value, code, "returned NaN or Inf for")
        sent_bad = {probe.receiver for probe in self._bad}
        for value, tables in self._hooks.items():
            hooks, readers = users_hooks(*tables), value.readers
            # A root has no readers. With readers that were not probed, nothing is known.
            is_known = not readers or not self._probed.isdisjoint(readers)
            if hooks and is_known and value not in sent_bad and _has_bad_grad(value):
                may_overflow = len(readers) > 1 and value.dtype == "float16"
                code = name_hooks(
                    hooks, "hook", ", or an overflow in a sum before it," * may_overflow
                )
                _add_cause(graph, value.producer, value, code, "put NaN or Inf into")
        self._hooks.clear()
        for call in calls:
            if compat.has_old_backward_hooks(call.module) and call.returned:
                _add_old_hook_causes(graph, call)

    def _is_ambiguous(self, value: Value) -> bool:
        return len(value.readers) > 1 or value in self._hooks

    def _on_given(self, probe: Probe, grads: Sequence[Any]) -> None:
        self._on_sent([(position, probe) for position in range(len(grads))], grads, None)

    def _on_sent(self, targets: list[tuple[int, Probe]], sent: Any, _: Any) -> None:
        try:
            with unobserved():
                for position, probe in targets:
                    grad = sent[position]
                    if grad is not None and (bounds := _bounds(grad)) is not None:
                        self._ranges.append((probe, bounds))
        except Exception:  # This runs inside the user's backward pass, which must go on.
            self._has_failed = True


def _place(probe: Probe) -> tuple[int, int]:
    return probe.sender.id, -1 if probe.receiver is None else probe.receiver.producer.id


def _add_cause(graph: Graph, node: Node, value: Value, code: BackwardCode, deed: str) -> None:
    if node in graph and value in graph:
        message = (
            f"{code.title} {deed} the gradient of {value.name!r}. It was given finite numbers."
        )
        add_cause(graph, Cause(node, "backward", message, code.source, value))


def _add_old_hook_causes(graph: Graph, call: ScopeCall) -> None:
    """A hook of `register_backward_hook` rewrites what the last op sends, before any probe."""
    op, hooks = call.returned[0].producer, users_hooks(compat.backward_hooks(call.module))
    if not hooks or any(map(_has_bad_grad, op.outputs)):
        return
    code = name_hooks(hooks, "backward hook", f" on {_module_name(call)}, or {op.op} before it,")
    for position, value in enumerate(op.inputs):
        is_sender = len(value.readers) == 1 or position in (facts.NONFINITE_GRADS.of(op) or ())
        if is_sender and _has_bad_grad(value):
            _add_cause(graph, op, value, code, "returned NaN or Inf for")


def _module_name(call: ScopeCall) -> str:
    return call.name or type(call.module).__name__


def _module_hooks(op: Node, calls: Sequence[ScopeCall]) -> BackwardCode:
    """Their function wraps a call's arguments as it starts, and its results once it has ended."""
    places = [
        (op.id - place, call, hooks)
        for call in calls
        for place, hooks in (
            (call.first_id, users_hooks(compat.backward_hooks(call.module))),
            (call.end_id, users_hooks(compat.backward_pre_hooks(call.module))),
        )
        if hooks and place is not None and place <= op.id
    ]
    if not places:
        return BackwardCode("A backward hook that is registered for all modules", None)
    _, call, hooks = min(places, key=lambda place: place[0])
    return name_hooks(hooks, "backward hook", f" on {_module_name(call)}")


def _spans_ops(node: Any) -> bool:
    """An `autograd.Function` has one node for all of its ops, tagged with the last."""
    return isinstance(node, BackwardCFunction)


def _bounds(grad: torch.Tensor) -> Any:
    """Finite just if all of `grad` is. It stays on the device."""
    if is_zero_stand_in(grad):
        return None
    grad = local_part(grad).detach()
    if grad.is_sparse:
        grad = stored_values(grad)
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
