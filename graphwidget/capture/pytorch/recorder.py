"""One recording of PyTorch code, from installing its hooks to finishing its graph."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from graphwidget.capture.call import Call
from graphwidget.capture.containers import outputs_of
from graphwidget.capture.failures import message_of
from graphwidget.capture.patching import Patcher
from graphwidget.capture.pytorch.backward import BackwardPasses
from graphwidget.capture.pytorch.bindings import Bindings
from graphwidget.capture.pytorch.call_sites import CallSites
from graphwidget.capture.pytorch.clusters import build_clusters
from graphwidget.capture.pytorch.device_errors import note_device_errors
from graphwidget.capture.pytorch.endings import Endings, Suspect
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
from graphwidget.capture.pytorch.garbage import collect_old_graphs, note_graph
from graphwidget.capture.pytorch.gradients import Gradients
from graphwidget.capture.pytorch.guards import Guards
from graphwidget.capture.pytorch.interception import Interceptor, report_module_calls
from graphwidget.capture.pytorch.keeping import Keeper
from graphwidget.capture.pytorch.modules import ModuleTracker, uncompiled
from graphwidget.capture.pytorch.ops import OpCall, OpRecorder
from graphwidget.capture.pytorch.restoring import Restorer
from graphwidget.capture.pytorch.settings import make_calls_visible, quiet_global_hooks
from graphwidget.capture.pytorch.updates import WeightUpdates
from graphwidget.capture.shielding import warn
from graphwidget.collector import patient_collector
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value
from graphwidget.progress import Progress
from graphwidget.tensors.torch_arrays import unobserved


class Recorder:
    def __init__(self, graph: Graph, model: Any, max_bytes: int, restorer: Restorer | None) -> None:
        collect_old_graphs()
        self.graph = graph
        self.restorer = restorer
        self._sites = CallSites()
        self.keeper = Keeper(max_bytes)
        self.gradients = Gradients(graph, self.keeper, self.guarded)
        self.modules = ModuleTracker(model, restorer.save_module if restorer else None)
        self.bindings = Bindings(
            graph, self.keeper, self.gradients, self.modules, self._sites.sources
        )
        self.guards = Guards(self.keeper, self.bindings, self.modules, restorer)
        self.endings = Endings(graph)
        self.backward = BackwardPasses(
            self.gradients, self.bindings, self.endings, self.guards, restorer
        )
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

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the block. However it ends, the graph is whole and nothing stays installed."""
        error, hooks, around = None, Patcher(), Patcher()
        if self.restorer is not None:  # In case an interrupt keeps this block from ending.
            self.restorer.patcher.on_close(around.close)
        with around:
            around.enter(self.graph._batch())
            around.enter(patient_collector())
            around.on_close(hooks.close)
            try:
                with hooks:
                    if self.progress is not None:
                        hooks.enter(self.progress)
                    hooks.enter(quiet_global_hooks())
                    make_calls_visible(hooks)
                    enter, leave = self.guarded(self.enter_module), self.guarded(self._leave_module)
                    report_module_calls(hooks, enter, leave)
                    Interceptor(self._handle).install(hooks)
                    yield
            except BaseException as raised:
                error = raised
                raise
            finally:
                self._finish(error)
                del error

    def guarded(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        """For a hook that the user's code will run: its failure ends the recording alone."""

        def run(*args: Any) -> Any:
            try:
                return None if self.has_given_up else hook(*args)
            except Exception as error:
                return self._give_up(error)

        return run

    def add_results(self, result: Any) -> None:
        for name, tensor in outputs_of(result, is_tensor):
            self.endings.add_result(self.bindings.value_of(unwrapped(tensor)), name)

    def update_unseen(self, tensors: list[Any]) -> None:
        """Call before an update of weights or buffers that makes no node."""
        for tensor in tensors:
            self.guards.before_write(tensor)
            self.bindings.note_update(tensor)
            self.gradients.leaves.pop(id(tensor), None)

    def enter_module(self, module: Any, args: Arguments, keywords: Callable[[], Keywords]) -> None:
        if self.paused or self.backward.is_running or uncompiled(module) is not module:
            return
        bindings, given = self.bindings, tensors_in(args)
        with unobserved():
            if bindings.finds_inputs and self._is_model(module):
                call = Call(module, args, keywords(), False, 0, False)
                for name, tensor in call.inputs(is_tensor):
                    bindings.value_of(unwrapped(tensor), name)
            is_outermost = bindings.finds_inputs and self.modules.current is self.modules.outside
            if is_outermost or isinstance(module, torch.jit.ScriptModule):
                given += tensors_in(keywords().values())
                arguments = [bindings.value_of(tensor) for tensor in given]
            else:  # An argument that is never read gets no node.
                arguments = bindings.known_values(given)
            self.modules.enter(module, self.graph._next_id, arguments)

    def _is_model(self, module: Any) -> bool:
        if self.modules.model is not None:
            return module is self.modules.model
        return self.modules.current is self.modules.outside and bool(module._modules)

    def _leave_module(self, module: Any, result: Any) -> None:
        call = self.modules.current
        if call.module is not module or self.backward.is_running:
            return
        with unobserved():
            if result is None and (error := sys.exc_info()[1]) is not None:
                self.endings.suspect(Suspect(error, "raise", call.arguments, {}, call))
            results = tensors_returned(result)
            if isinstance(module, torch.jit.ScriptModule):
                self._add_script_call(module, call.arguments, results)
            call.returned = self.bindings.known_values(results)
            self.modules.leave(self.graph._next_id)
            if self.bindings.finds_inputs and self._is_model(module):
                self.add_results(result)

    def _add_script_call(self, module: Any, arguments: list[Value], results: list[Any]) -> None:
        state = [self.bindings.value_of(t) for t in (*module.parameters(), *module.buffers())]
        if fresh := [tensor for tensor in results if self.bindings.find(tensor) is None]:
            self._ops.add(module.original_name, [*arguments, *state], fresh)

    def _handle(self, func: Any, args: Arguments, kwargs: Keywords) -> Any:
        function = classify(func)
        if function.role is Role.PASSIVE or self.has_given_up or self._is_materializing():
            return func(*args, **kwargs)
        call = OpCall(func, args, kwargs, self._sites.here())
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

    def _finish(self, error: BaseException | None) -> None:
        steps: list[Callable[[], None]] = [
            self.gradients.finish,
            self.bindings.missing_edges.finish,
            lambda: self.endings.finish(error, self.modules.outside),
            lambda: note_device_errors(self.graph, self.keeper, error),
            lambda: build_clusters(self.graph, self.modules),
            self.updates.prune,
            lambda: self.gradients.probes.add_causes(self.graph, self.modules.calls),
            self.bindings.clear,
            self.keeper.finish,
        ]
        with unobserved():
            for step in steps:
                try:
                    step()
                except Exception as own_error:
                    self._give_up(own_error)
        note_graph(self.graph, self.keeper.kept_bytes)
        # A module call that is under way may still report to its hooks.
        self.paused = True
        self.after_backward = None
