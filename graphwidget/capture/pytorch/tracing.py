"""`trace` for PyTorch."""

import dataclasses
import functools
from typing import Any

import torch

from graphwidget.capture.call import Call
from graphwidget.capture.containers import replace_leaves
from graphwidget.capture.failures import message_of
from graphwidget.capture.patching import Patcher
from graphwidget.capture.pytorch.device_errors import await_devices
from graphwidget.capture.pytorch.endings import Suspect
from graphwidget.capture.pytorch.functions import is_tensor
from graphwidget.capture.pytorch.interception import isolate, unintercepted
from graphwidget.capture.pytorch.modules import uncompiled
from graphwidget.capture.pytorch.optimizers import steps_left_out
from graphwidget.capture.pytorch.recorder import Recorder
from graphwidget.capture.pytorch.restoring import Restorer
from graphwidget.capture.variables import reachable
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Graph
from graphwidget.tensors.torch_arrays import unobserved

_WRAPPERS = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)


class NoGradientError(InvalidValueError):
    """A fault of the traced code, unlike a wrong argument of `trace`, so its graph is of use."""


def trace(call: Call) -> Graph:
    call = dataclasses.replace(call, fn=_unwrapped(call.fn))
    graph = Graph(call.name)
    model = _model_of(call.fn)
    patcher = Patcher()
    # Twice, since an interrupt may land between two steps of the first clean-up.
    with patcher, patcher:
        _record(call, graph, model, patcher)
        _restore(graph, patcher)
    return graph


def _restore(graph: Graph, patcher: Patcher) -> None:
    try:
        patcher.close()
    except RuntimeError as error:  # A device that has failed takes no writes.
        if graph.error is None:
            raise
        graph.notes.append(f"Not all that the call changed was put back ({message_of(error)}).")


def _record(call: Call, graph: Graph, model: Any, patcher: Patcher) -> None:
    isolate(patcher)
    restorer, given = Restorer(patcher), call
    for _, argument in call.named_arguments():
        restorer.save_holders(argument)
    if call.backward:
        patcher.enter(torch.inference_mode(False))
        patcher.enter(torch.enable_grad())
        call = _made_differentiable(call, model)
    has_stand_ins = call is not given
    call = _with_ordinary_tensors(call, restorer)
    recorder = Recorder(graph, model, call.max_bytes, restorer)
    recorder.has_stand_ins, recorder.bindings.finds_inputs = has_stand_ins, False
    restorer.is_running = True
    patcher.enter(steps_left_out(recorder))
    try:
        with recorder.running():
            _run(call, recorder)
    except Exception as error:
        is_misuse = isinstance(error, GraphWidgetError) and not isinstance(error, NoGradientError)
        if not call.keep_errors or is_misuse:
            raise


def _run(call: Call, recorder: Recorder) -> None:
    """A function of its own, so that the result is gone when the recorder asks who holds what."""
    with unobserved():
        for name, tensor in call.inputs(is_tensor):
            recorder.bindings.value_of(tensor, name)
    result = call.fn(*call.args, **call.kwargs)
    with unobserved():
        recorder.add_results(result)
    if call.backward:
        _differentiate(call.loss_of(result, is_tensor), recorder)
    with unobserved():
        await_devices(recorder.keeper)


def _differentiate(loss: Any, recorder: Recorder) -> None:
    with unobserved():
        root = recorder.bindings.value_of(loss)
    try:
        if not loss.requires_grad:
            raise NoGradientError(
                "backward= has nothing to differentiate: the loss depends on no tensor that "
                "requires a gradient. Call requires_grad_() on an argument, or look for no_grad, "
                "detach() and integer results on the way to the loss."
            )
        with unintercepted():
            recorder.backward.differentiate(loss)
    except Exception as error:
        recorder.endings.suspect(Suspect(error, "backward", [root], {}, recorder.modules.outside))
        raise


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


def _ordinary(tensor: Any) -> Any:
    return tensor.clone() if tensor.is_inference() else tensor.detach()
