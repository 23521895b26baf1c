"""Turns one call that PyTorch reports into a node."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.arguments import (
    attributes_of,
    in_signature_order,
    without_history,
)
from graphwidget.capture.frameworks.torch.op_table import (
    AS_ARRAY,
    AS_NUMBERS,
    Arguments,
    Function,
    Keywords,
    Role,
    new_results,
    tensors_in,
    written_tensors,
)
from graphwidget.capture.frameworks.torch.precision import note_precision
from graphwidget.capture.frameworks.torch.state import RecordingState
from graphwidget.model import Node, Value
from graphwidget.tensors.torch.compat import unobserved
from graphwidget.tensors.torch.transfers import synchronize


class TorchCall(OpCall):
    """It remembers how it ended, so that a failure of ours is told from the op's."""

    __slots__ = ("args", "func", "has_failed", "has_run", "kwargs", "result", "site", "state")

    def __init__(
        self, state: RecordingState, op: str, func: Any, args: Arguments, kwargs: Keywords
    ) -> None:
        self.site = site = state.sites.here(own=2)
        self.op, self.inputs, self.attrs = op, (), None
        self.source, self.where = site.source, state.session.scopes.current
        self.state, self.func, self.args, self.kwargs = state, func, args, kwargs
        self.has_run = self.has_failed = False
        self.result: Any = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """With the arguments that it is given, which may differ from the user's."""
        return self.run((args, kwargs))

    def run(self, instead: tuple[Arguments, Keywords] | None = None) -> Any:
        args, kwargs = instead or (self.args, self.kwargs)
        execute = partial(self.site.call, self.func, args, kwargs)
        self.has_failed = True
        state = self.state
        self.result = execute() if state.paused else state.session.run_op(self, execute)
        self.has_run, self.has_failed = True, False
        return self.result

    def operands(self) -> list[Any]:
        operands = tensors_in(self.args)
        if self.kwargs and tensors_in(self.kwargs.values()):
            operands += tensors_in(in_signature_order(self.func, self.op, self.kwargs))
        return operands

    def describe(self) -> None:
        with unobserved():
            self.inputs = list(map(self.state.bindings.value_of, self.operands()))
            self.attrs = attributes_of(self.func, self.op, self.args, self.kwargs)


class OpRecorder:
    def __init__(self, state: RecordingState) -> None:
        self._state, self._session = state, state.session
        self._bindings, self._guards = state.bindings, state.guards
        self._keeper, self._gradients = state.keeper, state.gradients
        self._handlers: dict[Role, Callable[[TorchCall, Function], Any]] = {
            Role.OP: self._run_op,
            Role.ESCAPE: self._escape,
            Role.BACKWARD: self._backward,
            Role.AUTOGRAD_GRAD: self._autograd_grad,
            Role.GET_GRAD: self._get_grad,
            Role.SET_GRAD: self._set_fact,
            Role.SET_REQUIRES_GRAD: self._set_fact,
            Role.REGISTER_HOOK: self._register_hook,
            Role.SWAP: self._swap,
        }

    def run(self, call: TorchCall, function: Function) -> Any:
        if call.site.is_import:  # A part of PyTorch that loads on first use.
            return call.run()
        if self._state.modules.moves_weights and compat.is_moving_weights():
            return self._run_plumbing(call, function)
        return self._handlers[function.role](call, function)

    def add_here(self, op: str, inputs: list[Value], results: list[torch.Tensor]) -> Node:
        return self._add(OpCall(op, inputs, source=self._session.sources.here()), results)

    def add_result(self, call: OpCall, weight: torch.Tensor) -> Node:
        """For an op whose result now stands in the place of a weight."""
        with torch.no_grad():
            node = self._add(call, [weight])
        binding = self._bindings.find(weight)
        assert binding is not None
        binding.followed = weight.requires_grad
        return node

    def run_edit(self, call: TorchCall, attrs: dict[str, Any], *, in_place: bool) -> Any:
        [tensor], bypassed = call.args, []
        with unobserved():
            call.inputs, call.attrs = [self._bindings.value_of(tensor)], attrs
            if in_place:
                bypassed = [self._gradients.views_before_write(tensor)]
                self._guards.before_write(tensor)
            result = call.run()
            node = self._add(call, [result], bypassed)
            if in_place:
                node.overwrites = 0
                self._bindings.note_write(tensor, elements=True)
        return result

    def _add(self, call: OpCall, results: list[torch.Tensor], bypassed: Sequence[Any] = ()) -> Node:
        """The first results, one for each entry of `bypassed`, had their elements overwritten."""
        keeper, memories, kept = self._keeper, [], []
        for tensor in results:
            memory = keeper.memory_of(tensor, False)
            memories.append(memory)
            kept.append(keeper.keep(tensor, memory))
        node = self._session.add_op(call, kept)
        differentiable = torch.is_grad_enabled()
        for value in node.outputs:
            position = value.index
            tensor, memory = results[position], memories[position]
            binding = self._bindings.bind(tensor, value, memory)
            if differentiable and tensor.requires_grad:
                binding.followed = True
                if position < len(bypassed):
                    self._gradients.follow_write(tensor, value, bypassed[position])
                else:
                    foreign = memory is not None and memory.foreign
                    self._gradients.follow_result(tensor, value, foreign=foreign)
        if not differentiable and compat.is_in_custom_function():
            self._state.passes.checkpoints.note(node)
        if self._state.progress is not None:
            self._state.progress.advance()
        return node

    def _run_op(self, call: TorchCall, function: Function) -> Any:
        state, args, kwargs = self._state, call.args, call.kwargs
        operands = call.operands()
        if function.name == "set_data" and args[0] is args[1]:  # As `Module.to` does.
            return call.run()
        if state.restorer is not None and kwargs.get("generator") is not None:
            state.restorer.save_generator(kwargs["generator"])
        if function.name in compat.PLACEHOLDER_OPS and compat.makes_placeholder(function.name):
            return call.run()
        written = written_tensors(function, args, kwargs)
        updated = tensors_in(function.side_effects(args, kwargs)) if function.side_effects else []
        if state.paused or state.updates.includes(function.name, operands, written):
            with unobserved():
                read = [b.value for b in map(self._bindings.find, operands) if b is not None]
                state.update_unseen(written + updated)
            result = call.run()
            if not state.paused:
                state.updates.note_op(read, tensors_in((result,)))
            return result

        inputs, bypassed = None, []
        if written or updated:
            with unobserved():
                inputs = list(map(self._bindings.value_of, operands))
                if function.changes_elements:
                    bypassed = [self._gradients.views_before_write(tensor) for tensor in written]
                for tensor in written:
                    self._guards.before_write(tensor, elements=function.changes_elements)
                for tensor in updated:
                    self._guards.before_write(tensor)
        result = self._run_on_stand_ins(call, function) if state.has_stand_ins else call.run()

        if results := written + new_results(result, operands):
            with unobserved():
                if inputs is None:
                    inputs = list(map(self._bindings.value_of, operands))
                call.inputs, call.attrs = inputs, attributes_of(call.func, call.op, args, kwargs)
                if call.attrs.get("non_blocking"):
                    _await_transfer(operands, results)
                node = self._add(call, results, bypassed)
                note_precision(node, results[0])
                state.evidence.note_op(node, operands, results[0])
                if written:
                    self._note_writes(node, function, operands, written)
                for tensor in updated:
                    self._bindings.note_side_effect(tensor, node.output)
        elif function.name in AS_NUMBERS and not isinstance(result, torch.Tensor):
            self._note_read(call, operands[0])
        return result

    def _run_on_stand_ins(self, call: TorchCall, function: Function) -> Any:
        """`trace` made float arguments differentiable. Some, like running statistics, cannot be."""
        args, kwargs = call.args, call.kwargs
        while True:
            try:
                return call(*args, **kwargs)
            except RuntimeError as error:
                with unobserved():
                    retry = without_history(call.func, function.name, args, kwargs, error)
                if retry is None:
                    raise
                args, kwargs = retry

    def _run_plumbing(self, call: TorchCall, function: Function) -> Any:
        """Of what FSDP and accelerate do, only the moves and casts of activations are shown."""
        with unobserved():
            operands = tensors_in(call.args) if function.role is Role.OP else []
            moved = [t for t in operands if self._bindings.is_activation(t)]
        if not moved:
            return call.run()
        if function.name != "view_as":
            return self._run_op(call, function)
        result = call.run()  # FSDP hangs a hook for the backward pass on such a view.
        with unobserved():
            value, memory = self._bindings.value_of(moved[0]), self._keeper.memory_of(result)
            self._bindings.bind(result, value, memory).followed = True
        return result

    def _note_writes(
        self,
        node: Node,
        function: Function,
        operands: list[torch.Tensor],
        written: list[torch.Tensor],
    ) -> None:
        node.overwrites = max(i for i, tensor in enumerate(operands) if tensor is written[0])
        if operands[0] is written[0]:
            node.overwrites = 0
        for tensor in written:
            self._bindings.note_write(tensor, elements=function.changes_elements)

    def _note_read(self, call: TorchCall, tensor: torch.Tensor) -> None:
        if not self._state.paused and self._bindings.is_activation(tensor):
            binding = self._bindings.find(tensor)
            self._session.missing_edges.note_read(call.source, binding.value if binding else None)
        elif not (self._state.paused or self._state.modules.is_outside):
            with unobserved():  # A module that computes with `weight.item()` cuts its gradient.
                if isinstance(tensor, torch.nn.Parameter) and tensor.requires_grad:
                    value = self._bindings.value_of(tensor)
                    self._session.missing_edges.note_read(call.source, value)

    def _escape(self, call: TorchCall, function: Function) -> Any:
        [tensor] = tensors_in(call.args[:1])
        with unobserved():
            self._guards.before_escape(tensor, function)
            is_refused = self._state.has_stand_ins and function.name in AS_ARRAY
            args = (tensor.detach(), *call.args[1:]) if is_refused else call.args
        if function.name in AS_NUMBERS:
            self._note_read(call, tensor)
        return call(*args, **call.kwargs)

    def _set_fact(self, call: TorchCall, function: Function) -> Any:
        with unobserved():
            self._guards.before_setting(call.args[0], function.role)
        return call.run()

    def _register_hook(self, call: TorchCall, _: Function) -> Any:
        handle = call.run()
        with unobserved():
            values = self._bindings.known_values(call.args[:1])
            self._gradients.probes.note_hooks(call.args[0], values)
        return handle

    def _swap(self, call: TorchCall, _: Function) -> Any:
        with unobserved():
            self._guards.before_swap(*call.args)
            self._bindings.note_swap(*call.args)
        return call.run()

    def _backward(self, call: TorchCall, _: Function) -> None:
        state = self._state
        state.update_log.before_backward()
        state.passes.accumulate(call, call.args, call.kwargs, adds_roots=not state.paused)
        state.update_log.after_backward()
        state.evidence.note_pass()
        state.updates.start()
        if state.after_backward is not None:
            state.after_backward()

    def _autograd_grad(self, call: TorchCall, _: Function) -> Any:
        if self._state.paused:
            return call.run()
        inputs, grads = self._state.passes.compute(call, call.args, call.kwargs)
        with unobserved():
            if results := tensors_in((grads,)):
                self.add_here("grad", inputs, results)
        return grads

    def _get_grad(self, call: TorchCall, _: Function) -> Any:
        """A gradient that goes back into the computation, as an attack's does, gets its edges."""
        state, owner, grad = self._state, call.args[0], call.run()
        if grad is None:
            return None
        with unobserved():
            is_update = isinstance(owner, torch.nn.Parameter) and not grad.requires_grad
            state.updates.note_grad(grad, is_update=is_update)
            leaf, backward = self._gradients.leaves.get(id(owner)), state.passes
            is_hidden = is_update or state.paused or backward.is_running
            if not is_hidden and leaf and backward.roots and not self._bindings.find(grad):
                self._keeper.expose(grad, foreign=False)  # Autograd adds to it in place.
                node = self.add_here("grad", [backward.roots[-1], leaf.values[-1]], [grad])
                state.updates.note_op(node.outputs, [])
        return grad


def _await_transfer(operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
    """The user's own `non_blocking` copy to the host may not be read before it has arrived."""
    if any(result.is_cpu for result in results):
        for device in {tensor.device for tensor in operands if not tensor.is_cpu}:
            synchronize(device)
