"""Makes the edits of a rerun: to the results of ops and modules, to inputs and to weights."""

import dataclasses
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import replace_leaves
from graphwidget.capture.core.edits import Edits
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.capture.frameworks.torch.checkpoint_edits import CheckpointEdits, Made
from graphwidget.capture.frameworks.torch.op_table import (
    Function,
    Role,
    is_tensor,
    new_results,
    tensors_returned,
    with_tensor,
    written_tensors,
)
from graphwidget.capture.frameworks.torch.ops import OpRecorder, TorchCall
from graphwidget.capture.frameworks.torch.replacing import apply, replacement, saving_copies
from graphwidget.capture.frameworks.torch.state import RecordingState
from graphwidget.errors import InvalidValueError
from graphwidget.model.edits import EDIT_OP, Edit
from graphwidget.tensors.torch.compat import unobserved


class Editing:
    def __init__(self, state: RecordingState, ops: OpRecorder, edits: Edits) -> None:
        self._state, self._ops, self._edits = state, ops, edits
        self._checkpoints = CheckpointEdits(edits)

    def install(self, hooks: Patcher) -> None:
        self._checkpoints.install(hooks)

    def edit_arguments(self, call: Call) -> Call:
        """The model's own weights come first, since a scripted module reads them unseen."""
        if (model := self._state.modules.model) is not None:
            for name, tensor in (*model.named_parameters(), *model.named_buffers()):
                if self._edits.awaits_leaf(name):
                    self._edit_leaf(tensor)
        new = {}
        for _, tensor in call.inputs(is_tensor):
            edited = tensor
            for edit in self._due_at(tensor):
                edited = new[id(tensor)] = self._add(edit, edited, in_place=False)
        args, kwargs = replace_leaves(
            (call.args, call.kwargs), is_tensor, lambda t: new.get(id(t), t)
        )
        return dataclasses.replace(call, args=args, kwargs=kwargs)

    def run(self, call: TorchCall, function: Function) -> Any:
        state = self._state
        if state.paused or function.role not in (Role.OP, Role.ESCAPE):
            return self._ops.run(call, function)
        operands = call.operands()
        if self._edits.awaits_leaves:
            for tensor in operands:
                self._edit_leaf(tensor)
        if function.role is not Role.OP:
            return self._ops.run(call, function)
        written = written_tensors(function, call.args, call.kwargs)
        is_overwritten = written and self._edits.awaits_op(state.modules.current, function.name)
        with saving_copies() if is_overwritten else nullcontext():
            result = self._ops.run(call, function)
        made = []
        for position, tensor in enumerate(written + new_results(result, operands)):
            for edit in self._due_at(tensor):
                made.append(Made(position, edit))
                old, tensor = tensor, self._add(edit, tensor, in_place=position < len(written))
                result = with_tensor(result, old, tensor)
        self._checkpoints.note(function.name, made)
        return result

    def edit_result(self, scope: ScopeCall, result: Any) -> Any:
        """As a forward hook would, so other readers of that tensor are left alone. None if none."""
        tensors = tensors_returned(result)
        known = [i for i, tensor in enumerate(tensors) if self._state.bindings.find(tensor)]
        made = [Made(known[0], edit) for edit in self._edits.take_at_return(scope)] if known else []
        for position, edit in made:
            old, tensors[position] = tensors[position], self._add(edit, tensors[position], False)
            result = with_tensor(result, old, tensors[position])
        self._checkpoints.note(id(scope.module), made)
        return result if made else None

    def _due_at(self, tensor: torch.Tensor) -> list[Edit]:
        binding = self._state.bindings.find(tensor)
        return self._edits.take(None if binding is None else binding.value)

    def _add(self, edit: Edit, tensor: torch.Tensor, in_place: bool) -> Any:
        def run(old: Any) -> Any:
            self._state.paused = True  # The function may call a module.
            try:
                return apply(self._edits, edit, old, in_place=in_place)
            finally:
                self._state.paused = False

        call = TorchCall(self._state, EDIT_OP, run, (tensor,), {})
        return self._ops.run_edit(call, edit.attrs, in_place=in_place)

    def _edit_leaf(self, tensor: torch.Tensor) -> None:
        """Point a weight at other memory until the trace ends. Its own is never written."""
        state, bindings = self._state, self._state.bindings
        with unobserved():
            old = bindings.value_of(tensor)
            for edit in self._edits.take(old) if old.producer.kind != "op" else ():
                if state.modules.moves_weights or type(tensor.data) is not torch.Tensor:
                    raise InvalidValueError(
                        f"{edit.label!r} cannot be edited: it is sharded, offloaded or quantized."
                    )
                with torch.inference_mode(False), torch.enable_grad():
                    source = tensor.detach().clone().requires_grad_(tensor.requires_grad)
                    new = replacement(self._edits, edit, source)
                assert state.restorer is not None
                state.restorer.save_layout(tensor)
                state.session.patcher.on_close(torch.clear_autocast_cache)
                torch.clear_autocast_cache()
                tensor.data = new.detach().clone()
                state.gradients.leaves.pop(id(tensor), None)
                [value] = self._ops.add_result(OpCall(EDIT_OP, [old], edit.attrs), tensor).outputs
                if tensor.requires_grad:
                    state.gradients.follow(tensor, value)
                    state.gradients.edited_leaves[value] = old, partial(_pull_back, new, source)
                old = value


def _pull_back(new: Any, source: Any, grad: torch.Tensor) -> Any:
    return torch.autograd.grad(new, source, grad, retain_graph=True, allow_unused=True)[0]
