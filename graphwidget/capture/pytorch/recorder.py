"""One recording of PyTorch code, from installing its hooks to finishing its graph."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from graphwidget.capture.call import Call
from graphwidget.capture.failures import NoGradientError, message_of
from graphwidget.capture.op_call import OpCall
from graphwidget.capture.pytorch.backward import BackwardPasses
from graphwidget.capture.pytorch.bindings import Bindings
from graphwidget.capture.pytorch.call_sites import CallSites
from graphwidget.capture.pytorch.clusters import name_after_only_model, place_weights
from graphwidget.capture.pytorch.device_errors import note_device_errors
from graphwidget.capture.pytorch.functions import (
    Arguments,
    Keywords,
    Role,
    classify,
    is_tensor,
    tensors_in,
    tensors_returned,
    unwrapped,
)
from graphwidget.capture.pytorch.gradients import Gradients
from graphwidget.capture.pytorch.guards import Guards
from graphwidget.capture.pytorch.interception import Interceptor, report_module_calls, unintercepted
from graphwidget.capture.pytorch.keeping import Keeper
from graphwidget.capture.pytorch.modules import ModuleTracker, uncompiled
from graphwidget.capture.pytorch.ops import OpRecorder, TorchCall
from graphwidget.capture.pytorch.restoring import Restorer
from graphwidget.capture.pytorch.settings import make_calls_visible, quiet_global_hooks
from graphwidget.capture.pytorch.updates import WeightUpdates
from graphwidget.capture.recorder import Recorder
from graphwidget.capture.session import Session
from graphwidget.capture.shielding import warn
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Value
from graphwidget.progress import Progress
from graphwidget.tensors.torch_arrays import LIBRARY, unobserved


class TorchRecorder(Recorder):
    """As it is, it follows the user's own code. `TorchTracer` adds what `trace` needs."""

    library = LIBRARY
    packages = ("torch", "copy", "accelerate")

    @classmethod
    def for_model(cls, model: Any, max_bytes: int) -> "TorchRecorder":
        name = "recording" if model is None else type(uncompiled(model)).__name__
        recorder = cls(Session(cls, name, max_bytes))
        recorder.attach(model, None)
        return recorder

    def attach(self, model: Any, restorer: Restorer | None) -> None:
        session = self.session
        self.graph = graph = session.graph
        self.restorer = restorer
        self.sites = CallSites(session.sources)
        self.keeper = Keeper(session.budget)
        self.gradients = Gradients(graph, self.keeper, self.guarded)
        on_new_module = restorer.save_module if restorer else None
        self.modules = ModuleTracker(session.scopes, model, on_new_module)
        self.bindings = Bindings(session, self.keeper, self.gradients, self.modules)
        self.guards = Guards(self.keeper, self.bindings, self.modules, restorer)
        self.passes = BackwardPasses(self.gradients, self.bindings, session, self.guards, restorer)
        self.updates = WeightUpdates(graph, self.keeper, self.modules)
        # While paused, ops make no nodes, but what is kept is still saved from their writes.
        self.paused = False
        # After a failure of its own, the recorder only lets the user's code run.
        self.has_given_up = False
        # Whether `trace` has replaced arguments with copies that require a gradient.
        self.has_stand_ins = False
        self.after_backward: Callable[[], None] | None = None
        self.progress: Progress | None = Progress("Recording", "ops")
        self._ops = OpRecorder(self)

    def install(self) -> None:
        hooks = self.session.hooks
        if self.progress is not None:
            hooks.enter(self.progress)
        hooks.enter(quiet_global_hooks())
        make_calls_visible(hooks)
        report_module_calls(
            hooks, self.guarded(self.enter_module), self.guarded(self._leave_module)
        )
        Interceptor(self._handle).install(hooks)

    def run(self, call: Call) -> Any:
        with unobserved():
            for name, tensor in call.inputs(is_tensor):
                self.bindings.value_of(tensor, name)
        return call.fn(*call.args, **call.kwargs)

    def is_array(self, item: Any) -> bool:
        return is_tensor(item)

    def value_of(self, array: Any) -> Value:
        with unobserved():
            return self.bindings.value_of(unwrapped(array))

    def backward(self, loss: Any) -> None:
        if not loss.requires_grad:
            raise NoGradientError(
                "backward= has nothing to differentiate: the loss depends on no tensor that "
                "requires a gradient. Call requires_grad_() on an argument, or look for no_grad, "
                "detach() and integer results on the way to the loss."
            )
        with unintercepted():
            self.passes.differentiate(loss)

    def attempt(self, step: Callable[[], object]) -> None:
        try:
            with unobserved():
                step()
        except Exception as error:
            self._give_up(error)

    def end_run(self) -> None:
        # A module call that is under way may still report to its hooks.
        self.paused, self.after_backward = True, None
        self.attempt(self.gradients.finish)
        name_after_only_model(self.graph, self.modules)

    def finish(self, error: Exception | None) -> None:
        graph = self.graph
        try:
            if not graph.outputs and graph.error is None:
                for node in graph.nodes:
                    if node.kind == "op" and not any(value._consumers for value in node.outputs):
                        for value in node.outputs:
                            graph._add_output(value)
            note_device_errors(graph, self.keeper, error)
            place_weights(graph, self.modules)
            self.updates.prune()
            self.gradients.probes.add_causes(graph, self.session.scopes.calls)
        finally:
            self.bindings.clear()
            self.keeper.finish()

    def guarded(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        """For a hook that the user's code will run: its failure ends the recording alone."""

        def run(*args: Any) -> Any:
            try:
                return None if self.has_given_up else hook(*args)
            except Exception as error:
                return self._give_up(error)

        return run

    def update_unseen(self, tensors: list[Any]) -> None:
        """Call before an update of weights or buffers that makes no node."""
        for tensor in tensors:
            self.guards.before_write(tensor)
            self.bindings.note_update(tensor)
            self.gradients.leaves.pop(id(tensor), None)

    def enter_module(self, module: Any, args: Arguments, keywords: Callable[[], Keywords]) -> None:
        if self.paused or self.passes.is_running or uncompiled(module) is not module:
            return
        bindings, given = self.bindings, tensors_in(args)
        with unobserved():
            if bindings.finds_inputs and self._is_model(module):
                call = Call(module, args, keywords(), False, 0, False)
                for name, tensor in call.inputs(is_tensor):
                    bindings.value_of(unwrapped(tensor), name)
            is_outermost = bindings.finds_inputs and self.modules.is_outside
            if is_outermost or isinstance(module, torch.jit.ScriptModule):
                given += tensors_in(keywords().values())
                arguments = [bindings.value_of(tensor) for tensor in given]
            else:  # An argument that is never read gets no node.
                arguments = bindings.known_values(given)
            self.modules.enter(module, arguments)

    def _is_model(self, module: Any) -> bool:
        if self.modules.model is not None:
            return module is self.modules.model
        return self.modules.is_outside and bool(module._modules)

    def _leave_module(self, module: Any, result: Any) -> None:
        call = self.modules.current
        if call.module is not module or self.passes.is_running:
            return
        with unobserved():
            if result is None and (error := sys.exc_info()[1]) is not None:
                self.session.failures.note(error, OpCall("raise", call.arguments, where=call))
            results = tensors_returned(result)
            if isinstance(module, torch.jit.ScriptModule):
                self._add_script_call(module, call.arguments, results)
            call.returned = self.bindings.known_values(results)
            self.session.scopes.leave()
            if self.bindings.finds_inputs and self._is_model(module):
                self.add_outputs(result)

    def _add_script_call(self, module: Any, arguments: Sequence[Value], results: list[Any]) -> None:
        state = [self.bindings.value_of(t) for t in (*module.parameters(), *module.buffers())]
        if fresh := [tensor for tensor in results if self.bindings.find(tensor) is None]:
            self._ops.add_here(module.original_name, [*arguments, *state], fresh)

    def _handle(self, func: Any, args: Arguments, kwargs: Keywords) -> Any:
        function = classify(func)
        if function.role is Role.PASSIVE or self.has_given_up or self._is_materializing():
            return func(*args, **kwargs)
        call = TorchCall(self, function.name, func, args, kwargs)
        try:
            return self._ops.run(call, function)
        except Exception as error:
            if call.has_failed or (call.has_run and isinstance(error, GraphWidgetError)):
                raise
            self._give_up(error)
        return call.result if call.has_run else call.run()

    def _give_up(self, error: Exception) -> None:
        """`trace` raises instead: it would otherwise go on to change the model unguarded."""
        if self.restorer is not None:
            raise error
        self.has_given_up = self.paused = True
        message = f"graphwidget stopped recording after an error of its own: {message_of(error)}"
        self.graph.notes.append(f"{message}. Later ops and gradients are missing.")
        warn(f"{message}. Your code goes on as usual.")
        with unobserved():
            self.keeper.finish()

    def _is_materializing(self) -> bool:
        """Whether a lazy module is making its weights, which is no part of the computation."""
        module = self.modules.current.module
        return module is not None and "_initialize_hook" in module.__dict__
