"""Turns the calls that PyTorch reports into nodes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from graphwidget.capture.call import Call
from graphwidget.capture.containers import outputs_of
from graphwidget.capture.pytorch.arguments import attributes_of
from graphwidget.capture.pytorch.backward import BackwardPasses
from graphwidget.capture.pytorch.bindings import Bindings
from graphwidget.capture.pytorch.clusters import build_clusters
from graphwidget.capture.pytorch.endings import Endings, Suspect
from graphwidget.capture.pytorch.functions import (
    Arguments,
    Function,
    Keywords,
    Role,
    classify,
    is_tensor,
    new_results,
    tensors_in,
    tensors_returned,
    unwrapped,
    written_tensors,
)
from graphwidget.capture.pytorch.garbage import collect_old_graphs, note_graph
from graphwidget.capture.pytorch.gradients import Gradients
from graphwidget.capture.pytorch.guards import Guards
from graphwidget.capture.pytorch.interception import Interceptor, module_calls
from graphwidget.capture.pytorch.keeping import Keeper
from graphwidget.capture.pytorch.modules import ModuleTracker, uncompiled
from graphwidget.capture.pytorch.restoring import Restorer
from graphwidget.capture.pytorch.settings import (
    eager_execution,
    quiet_global_hooks,
    visible_script_functions,
)
from graphwidget.capture.pytorch.updates import WeightUpdates
from graphwidget.collector import patient_collector
from graphwidget.model import Graph, Node, Value
from graphwidget.progress import Progress
from graphwidget.tensors.torch_arrays import unobserved


class Recorder:
    def __init__(self, graph: Graph, model: Any, max_bytes: int, restorer: Restorer | None) -> None:
        collect_old_graphs()
        self.graph = graph
        self.keeper = Keeper(max_bytes)
        self.gradients = Gradients(graph, self.keeper)
        self.modules = ModuleTracker(model, restorer.save_module if restorer else None)
        self.bindings = Bindings(graph, self.keeper, self.gradients, self.modules)
        self.endings = Endings(graph)
        self.backward = BackwardPasses(self.gradients, self.bindings, self.endings, restorer)
        self.updates = WeightUpdates(graph, self.keeper, self.modules)
        # While paused, ops make no nodes, but what is kept is still saved from their writes.
        self.paused = False
        self.after_backward: Callable[[], None] | None = None
        self.restorer = restorer
        self._guards = Guards(self.keeper, self.bindings, self.modules, restorer)
        self.progress: Progress | None = Progress("Recording", "ops")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the block. However it ends, the graph is whole and nothing stays installed."""
        error = None
        with self.graph._batch(), patient_collector():
            try:
                with ExitStack() as stack:
                    if self.progress is not None:
                        stack.enter_context(self.progress)
                    stack.enter_context(quiet_global_hooks())
                    stack.enter_context(eager_execution())
                    stack.enter_context(visible_script_functions())
                    stack.enter_context(module_calls(self.enter_module, self._leave_module))
                    stack.enter_context(Interceptor(self._handle))
                    yield
            except BaseException as raised:
                error = raised
                raise
            finally:
                self._finish(error)
                del error

    def add_results(self, result: Any) -> None:
        for name, tensor in outputs_of(result, is_tensor):
            self.endings.add_result(self.bindings.value_of(unwrapped(tensor)), name)

    def update_unseen(self, tensors: list[Any]) -> None:
        """Call before an update of weights or buffers that makes no node."""
        for tensor in tensors:
            self._guards.before_write(tensor)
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
            self._add_op(module.original_name, [*arguments, *state], fresh, None, [])

    def _handle(self, func: Any, args: Arguments, kwargs: Keywords) -> Any:
        function = classify(func)
        role = function.role
        if role is Role.PASSIVE or self._is_materializing():
            return func(*args, **kwargs)
        if role is Role.SET_GRAD or role is Role.SET_REQUIRES_GRAD:
            with unobserved():
                self._guards.before_setting(args[0], role)
            return func(*args, **kwargs)
        if role is Role.GET_GRAD:
            grad = func(*args)
            if grad is not None:
                with unobserved():
                    self._after_reading_grad(args[0], grad)
            return grad
        operands = tensors_in((*args, *kwargs.values()) if kwargs else args)
        try:
            if role is Role.BACKWARD or role is Role.AUTOGRAD_GRAD:
                return self._differentiate(func, function, args, kwargs)
            if role is Role.ESCAPE:
                with unobserved():
                    self._guards.before_escape(operands[0], function)
                return func(*args, **kwargs)
            return self._run_op(func, function, args, kwargs, operands)
        except Exception as error:
            if not self.paused:
                with unobserved():
                    inputs = [self.bindings.value_of(tensor) for tensor in operands]
                    attrs = attributes_of(func, function.name, args, kwargs)
                call = self.modules.current
                self.endings.suspect(Suspect(error, function.name, inputs, attrs, call))
            raise

    def _is_materializing(self) -> bool:
        """Whether a lazy module is making its weights, which is no part of the computation."""
        module = self.modules.current.module
        return module is not None and "_initialize_hook" in module.__dict__

    def _differentiate(self, func: Any, function: Function, args: Any, kwargs: Keywords) -> Any:
        if function.role is Role.BACKWARD:
            self.backward.accumulate(func, args, kwargs, adds_roots=not self.paused)
            self.updates.start()
            if self.after_backward is not None:
                self.after_backward()
            return None
        if self.paused:
            return func(*args, **kwargs)
        inputs, grads = self.backward.compute(func, args, kwargs)
        with unobserved():
            if results := tensors_in((grads,)):
                self._add_op("grad", inputs, results, None, [])
        return grads

    def _run_op(
        self, func: Any, function: Function, args: Arguments, kwargs: Keywords, operands: list[Any]
    ) -> Any:
        written = written_tensors(function, args, kwargs)
        updated = tensors_in(function.side_effects(args, kwargs)) if function.side_effects else []
        if self.restorer is not None and kwargs.get("generator") is not None:
            self.restorer.save_generator(kwargs["generator"])
        if self.paused or self.updates.includes(function.name, operands, written):
            with unobserved():
                read = [b.value for b in map(self.bindings.find, operands) if b is not None]
                self.update_unseen(written + updated)
            result = func(*args, **kwargs)
            if not self.paused:
                self.updates.note_op(read, tensors_in((result,)))
            return result

        inputs, bypassed = None, []
        if written or updated:
            with unobserved():
                inputs = [self.bindings.value_of(tensor) for tensor in operands]
                if function.changes_elements:
                    bypassed = [self.gradients.views_before_write(tensor) for tensor in written]
                for tensor in written:
                    self._guards.before_write(tensor, elements=function.changes_elements)
                for tensor in updated:
                    self._guards.before_write(tensor)
        result = func(*args, **kwargs)

        results = written + new_results(result, operands)
        if results:
            with unobserved():
                if inputs is None:
                    inputs = list(map(self.bindings.value_of, operands))
                attrs = attributes_of(func, function.name, args, kwargs)
                node = self._add_op(function.name, inputs, results, attrs, bypassed)
                if written:
                    self._note_writes(node, function, operands, written)
                for tensor in updated:
                    self.bindings.note_update(tensor)
        return result

    def _add_op(
        self, op: str, inputs: list[Value], results: list[Any], attrs: Any, bypassed: list[Any]
    ) -> Node:
        """The first results, one for each entry of `bypassed`, had their elements overwritten."""
        memories, kept = [], []
        for tensor in results:
            memories.append(self.keeper.memory_of(tensor, False))
            kept.append(self.keeper.keep(tensor, memories[-1]))
        node = self.bindings.add_op(op, inputs, kept, attrs)
        differentiable = torch.is_grad_enabled()
        for position, value in enumerate(node.outputs):
            tensor, memory = results[position], memories[position]
            binding = self.bindings.bind(tensor, value, memory)
            if differentiable and tensor.requires_grad:
                binding.followed = True
                if position < len(bypassed):
                    self.gradients.follow_write(tensor, value, bypassed[position])
                else:
                    foreign = memory is not None and memory.foreign
                    self.gradients.follow_result(tensor, value, foreign=foreign)
        if not differentiable:
            self.backward.checkpoints.note(node)
        if self.progress is not None:
            self.progress.advance()
        return node

    def _note_writes(
        self, node: Node, function: Function, operands: list[Any], written: list[Any]
    ) -> None:
        node.overwrites = max(i for i, tensor in enumerate(operands) if tensor is written[0])
        if operands[0] is written[0]:
            node.overwrites = 0
        for tensor in written:
            self.bindings.note_write(tensor, elements=function.changes_elements)

    def _after_reading_grad(self, owner: Any, grad: Any) -> None:
        """A gradient that goes back into the computation, as an attack's does, gets its edges."""
        is_upkeep = isinstance(owner, torch.nn.Parameter) and not grad.requires_grad
        self.updates.note_grad(grad, is_upkeep=is_upkeep)
        leaf = self.gradients.leaves.get(id(owner))
        if is_upkeep or self.paused or self.backward.is_running or self.bindings.find(grad):
            return
        if leaf is not None and self.backward.roots:
            self.keeper.expose(grad, foreign=False)  # Autograd adds to it in place.
            inputs = [self.backward.roots[-1], leaf.values[-1]]
            self.updates.note_op(self._add_op("grad", inputs, [grad], None, []).outputs, [])

    def _finish(self, error: BaseException | None) -> None:
        with unobserved():
            self.gradients.finish()
            self.endings.finish(error, self.modules.outside)
            build_clusters(self.graph, self.modules)
            self.updates.prune()
            self.bindings.clear()
            self.keeper.finish()
        note_graph(self.graph, self.keeper.kept_bytes)
        # A module call that is under way may still report to its hooks.
        self.paused = True
        self.after_backward = None
