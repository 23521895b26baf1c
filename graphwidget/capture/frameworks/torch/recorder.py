"""Hears PyTorch's ops and module calls, and finishes their graph."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.failures import NoGradientError
from graphwidget.capture.core.keep import Keep
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.recorder import Recorder
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.compat import uncompiled
from graphwidget.capture.frameworks.torch.device_errors import note_device_errors
from graphwidget.capture.frameworks.torch.editing import Editing
from graphwidget.capture.frameworks.torch.interception import (
    Interceptor,
    report_module_calls,
    unintercepted,
)
from graphwidget.capture.frameworks.torch.op_table import (
    Arguments,
    Keywords,
    Role,
    classify,
    is_tensor,
    tensors_in,
    tensors_returned,
)
from graphwidget.capture.frameworks.torch.ops import OpRecorder, TorchCall
from graphwidget.capture.frameworks.torch.rollback import Restorer
from graphwidget.capture.frameworks.torch.settings import make_calls_visible, quiet_global_hooks
from graphwidget.capture.frameworks.torch.state import RecordingState
from graphwidget.capture.frameworks.torch.weight_placement import (
    name_after_only_model,
    place_weights,
)
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Value
from graphwidget.tensors.torch.arrays import LIBRARY
from graphwidget.tensors.torch.compat import unobserved, unwrapped


class TorchRecorder(Recorder):
    """As it is, it follows the user's own code. `TorchTracer` adds what `trace` needs."""

    library = LIBRARY
    packages = ("torch", "copy", "accelerate")

    @classmethod
    def for_model(cls, model: Any, max_bytes: int, keep: Keep | None = None) -> "TorchRecorder":
        name = "recording" if model is None else type(uncompiled(model)).__name__
        recorder = cls(cls.session_for(name, max_bytes))
        recorder.session.keep_first(keep)
        recorder.attach(model, None)
        return recorder

    def attach(self, model: Any, restorer: Restorer | None) -> None:
        self.state = RecordingState(self.session, model, restorer)
        self._ops = OpRecorder(self.state)
        self.session.unheard = unobserved
        edits = self.session.edits
        self._editing = None if edits is None else Editing(self.state, self._ops, edits)

    def install(self) -> None:
        hooks = self.session.hooks
        if self.state.progress is not None:
            hooks.enter(self.state.progress)
        hooks.enter(quiet_global_hooks())
        make_calls_visible(hooks)
        report_module_calls(
            hooks, self.state.guarded(self.enter_module), self.state.guarded(self._leave_module)
        )
        if self._editing is not None:
            self._editing.install(hooks)
        Interceptor(self._handle).install(hooks)

    def run(self, call: Call) -> Any:
        with unobserved():
            for name, tensor in call.inputs(is_tensor):
                self.state.bindings.value_of(tensor, name)
        if self._editing is not None:
            call = self._editing.edit_arguments(call)
        return call.fn(*call.args, **call.kwargs)

    def is_array(self, item: Any) -> bool:
        return is_tensor(item)

    def value_of(self, array: Any) -> Value:
        with unobserved():
            return self.state.bindings.value_of(unwrapped(array))

    def backward(self, loss: torch.Tensor) -> None:
        if not loss.requires_grad:
            raise NoGradientError(
                "backward= has nothing to differentiate: the loss depends on no tensor that "
                "requires a gradient. Call requires_grad_() on an argument, or look for no_grad, "
                "detach() and integer results on the way to the loss."
            )
        with unintercepted():
            self.state.passes.differentiate(loss)

    def attempt(self, step: Callable[[], object]) -> None:
        try:
            with unobserved():
                step()
        except Exception as error:
            self.state.give_up(error)

    def end_run(self) -> None:
        # A module call that is under way may still report to its hooks.
        self.state.paused, self.state.after_backward = True, None
        self.state.evidence.note_earlier_reads(self.state.gradients.leaves_behind_entrances())
        self.attempt(self.state.gradients.finish)
        name_after_only_model(self.state.graph, self.state.modules)

    def finish(self, error: Exception | None) -> None:
        graph = self.state.graph
        try:
            if not graph.outputs and graph.error is None:
                for node in graph.nodes:
                    if node.kind == "op" and not any(value.readers for value in node.outputs):
                        for value in node.outputs:
                            graph.editor.add_output(value)
            note_device_errors(graph, self.state.keeper, error)
            place_weights(graph, self.state.modules)
            self.state.evidence.finish(self.state.gradients.reached)
            self.state.updates.prune()
            self.state.gradients.probes.add_causes(graph, self.session.scopes.calls)
        finally:
            self.state.bindings.clear()
            self.state.gradients.saved.finish()
            self.state.keeper.finish()

    def enter_module(
        self, module: torch.nn.Module, args: Arguments, keywords: Callable[[], Keywords]
    ) -> None:
        if self.state.paused or self.state.passes.is_running or uncompiled(module) is not module:
            return
        bindings, given = self.state.bindings, tensors_in(args)
        with unobserved():
            if bindings.finds_inputs and self._is_model(module):
                call = Call(module, args, keywords(), False, 0, False)
                for name, tensor in call.inputs(is_tensor):
                    bindings.value_of(unwrapped(tensor), name)
            is_outermost = bindings.finds_inputs and self.state.modules.is_outside
            if is_outermost or isinstance(module, torch.jit.ScriptModule):
                given += tensors_in(keywords().values())
                arguments = [bindings.value_of(tensor) for tensor in given]
            else:  # An argument that is never read gets no node.
                arguments = bindings.known_values(given)
            self.state.modules.enter(module, arguments)

    def _is_model(self, module: torch.nn.Module) -> bool:
        if self.state.modules.model is not None:
            return module is self.state.modules.model
        return self.state.modules.is_outside and bool(compat.own_modules(module))

    def _leave_module(self, module: torch.nn.Module, result: Any) -> Any:
        """Returns the module's result, if an edit has replaced it."""
        call, edited = self.state.modules.current, None
        if call.module is not module or self.state.passes.is_running:
            return None
        with unobserved():
            if result is None and (error := sys.exc_info()[1]) is not None:
                self.session.failures.note(error, OpCall("raise", call.arguments, where=call))
            results = tensors_returned(result)
            if isinstance(module, torch.jit.ScriptModule):
                self._add_script_call(module, call.arguments, results)
        if self._editing is not None:
            edited = self._editing.edit_result(call, result)
            if edited is not None:
                result, results = edited, tensors_returned(edited)
        with unobserved():
            call.class_name = type(module).__name__  # A lazy module has changed its class.
            self.session.note_return(call, self.state.bindings.known_values(results))
            self.session.scopes.leave()
            if self.state.bindings.finds_inputs and self._is_model(module):
                self.add_outputs(result)
        return edited

    def _add_script_call(
        self, module: torch.nn.Module, arguments: Sequence[Value], results: list[torch.Tensor]
    ) -> None:
        state = [self.state.bindings.value_of(t) for t in (*module.parameters(), *module.buffers())]
        if fresh := [tensor for tensor in results if self.state.bindings.find(tensor) is None]:
            self._ops.add_here(str(module.original_name), [*arguments, *state], fresh)

    def _handle(self, func: Any, args: Arguments, kwargs: Keywords) -> Any:
        function = classify(func)
        if function.role is Role.PASSIVE or self.state.has_given_up or self._is_materializing():
            return func(*args, **kwargs)
        call = TorchCall(self.state, function.name, func, args, kwargs)
        try:
            return (self._editing or self._ops).run(call, function)
        except Exception as error:
            if call.has_failed or (call.has_run and isinstance(error, GraphWidgetError)):
                raise
            self.state.give_up(error)
        return call.result if call.has_run else call.run()

    def _is_materializing(self) -> bool:
        """Whether a lazy module is making its weights, which is no part of the computation."""
        module = self.state.modules.current.module
        return module is not None and compat.is_lazy(module)
