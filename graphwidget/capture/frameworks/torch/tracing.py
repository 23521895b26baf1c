"""`trace` for PyTorch."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import replace_leaves
from graphwidget.capture.core.introspection import reachable
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.torch.autograd.timing import clock_for
from graphwidget.capture.frameworks.torch.compat import uncompiled
from graphwidget.capture.frameworks.torch.device_errors import await_devices
from graphwidget.capture.frameworks.torch.interception import isolate
from graphwidget.capture.frameworks.torch.op_table import is_tensor
from graphwidget.capture.frameworks.torch.recorder import TorchRecorder
from graphwidget.capture.frameworks.torch.rollback import Restorer
from graphwidget.capture.frameworks.torch.surroundings import park, present_modes
from graphwidget.capture.frameworks.torch.training.optimizers import steps_left_out
from graphwidget.model import Graph
from graphwidget.tensors.torch.compat import unobserved

_WRAPPERS = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)


class TorchTracer(TorchRecorder):
    timing = "Each is that of one op, run eagerly, without the Python between the ops."

    @classmethod
    def trace(cls, call: Call) -> Graph:
        return super().trace(dataclasses.replace(call, fn=_unwrapped(call.fn)))

    def surroundings(self) -> Callable[[Patcher], None]:
        return present_modes()

    def park(self, array: Any, room: int) -> tuple[Callable[[], Any], int] | None:
        return park(array, room)

    def prepare(self, call: Call) -> Call:
        patcher, model, given = self.session.patcher, _model_of(call.fn), call
        isolate(patcher)
        if self.session.stopwatch is not None:
            self.session.stopwatch.clock = clock_for(_tensors_of(call))
        restorer = Restorer(self.session)
        for _, argument in call.named_arguments():
            restorer.save_holders(argument)
        if call.backward:
            patcher.enter(torch.inference_mode(False))
            patcher.enter(torch.enable_grad())
            call = _made_differentiable(call, model)
        has_stand_ins = call is not given
        call = _with_ordinary_tensors(call, restorer)
        self.attach(model, restorer)
        self.state.has_stand_ins, self.state.bindings.finds_inputs = has_stand_ins, False
        restorer.is_running = True
        patcher.enter(steps_left_out(self.state))
        return call

    def await_results(self) -> None:
        with unobserved():
            await_devices(self.state.keeper)


def _unwrapped(fn: Any) -> Any:
    """Parallel wrappers would run the model on other threads, or start collectives."""
    while isinstance(fn, torch.nn.Module):
        inner = fn.module if isinstance(fn, _WRAPPERS) else uncompiled(fn)
        if inner is fn:
            break
        fn = inner
    return fn


def _model_of(fn: Any) -> Any:
    while isinstance(fn, functools.partial):
        fn = fn.func
    owner = fn if isinstance(fn, torch.nn.Module) else getattr(fn, "__self__", None)
    return owner if isinstance(owner, torch.nn.Module) else None


def _tensors_of(call: Call) -> list[Any]:
    found = [call.fn, *(v.value for v in reachable([call.fn], _holds_weights))]
    weights = [w for item in found if isinstance(item, torch.nn.Module) for w in item.parameters()]
    return [*(tensor for _, tensor in call.inputs(is_tensor)), *filter(is_tensor, found), *weights]


def _made_differentiable(call: Call, model: Any) -> Call:
    """If neither a weight nor an argument asks for a gradient, the float arguments get one."""
    inputs = dict(call.inputs(is_tensor))
    tensors = list(inputs.values())
    if any(tensor.requires_grad for tensor in tensors):
        return call
    found = (
        [model] if model is not None else [v.value for v in reachable([call.fn], _holds_weights)]
    )
    if any(_is_trained(item, inputs) for item in found):
        return call
    with unobserved():
        # No leaves, since autograd refuses in-place ops on those.
        copies = {
            id(tensor): _ordinary(tensor).requires_grad_().clone()
            for tensor in tensors
            if tensor.is_floating_point() or tensor.is_complex()
        }
    return _with_stand_ins(call, copies)


def _with_ordinary_tensors(call: Call, restorer: Restorer) -> Call:
    """Copies those that autograd refuses, and those whose history could not be put back."""
    copies = {}
    with unobserved():
        for _, tensor in call.inputs(is_tensor):
            if tensor.retains_grad or (call.backward and tensor.is_inference()):
                restorer.save_grad(tensor)
                with torch.enable_grad():
                    copies[id(tensor)] = tensor.clone()
    return _with_stand_ins(call, copies) if copies else call


def _with_stand_ins(call: Call, copies: dict[int, Any]) -> Call:
    arguments = (call.args, call.kwargs)
    args, kwargs = replace_leaves(arguments, is_tensor, lambda t: copies.get(id(t), t))
    return dataclasses.replace(call, args=args, kwargs=kwargs)


def _holds_weights(item: Any) -> bool:
    return isinstance(item, torch.nn.Module | torch.Tensor)


def _is_trained(item: Any, inputs: dict[str, Any]) -> bool:
    """A weight that an argument is named after, as in a `state_dict`, is there to be replaced."""
    if isinstance(item, torch.nn.Module):
        trained = (name for name, weight in item.named_parameters() if weight.requires_grad)
        return any(not any(key.endswith(f".{name}") for key in inputs) for name in trained)
    return is_tensor(item) and bool(item.requires_grad)


def _ordinary(tensor: torch.Tensor) -> Any:
    return tensor.clone() if tensor.is_inference() else tensor.detach()
