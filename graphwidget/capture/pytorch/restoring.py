"""Puts back whatever a traced call changed: weights, buffers, gradients, modes and generators."""

import operator
import random
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from graphwidget.capture.pytorch.regions import Region
from graphwidget.tensors.torch_arrays import has_numbers, local_part, storage_of, unobserved

_ACCELERATORS = ("cuda", "xpu")


class Restorer:
    """The methods that are given a tensor expect `unobserved` to hold."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self._saved: dict[Any, Any] = {}
        self._grads: dict[int, Any] = {}
        self._modules: list[tuple[Any, dict[str, Any], dict[str, Any]]] = []
        self._undo.callback(_restore_modules, self._modules)
        self._undo.callback(random.setstate, random.getstate())
        self._undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        self._undo.callback(torch.set_rng_state, torch.get_rng_state())
        for backend in (getattr(torch, name) for name in _ACCELERATORS):
            if backend.is_initialized():
                self._undo.callback(backend.set_rng_state_all, backend.get_rng_state_all())
        if torch.backends.mps.is_available():
            self._undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())

    def restore(self) -> None:
        with unobserved():
            self._undo.close()
        self._saved.clear()
        self._grads.clear()
        self._modules.clear()

    def save_module(self, module: Any) -> None:
        if isinstance(module, torch.jit.ScriptModule):  # Its writes cannot be seen.
            with unobserved():
                for buffer in module.buffers(recurse=False):
                    self.save_elements(buffer)
        else:
            self._modules.append((module, vars(module).copy(), module._buffers.copy()))

    def save_generator(self, generator: Any) -> None:
        if id(generator) not in self._saved:
            self._saved[id(generator)] = generator
            self._undo.callback(generator.set_state, generator.get_state())

    def save_elements(self, tensor: Any) -> None:
        local = local_part(tensor)
        if not has_numbers(local):
            return
        storage = storage_of(local)
        key = id(local) if storage is None else (id(storage), Region.of(local))
        if key not in self._saved:
            self._saved[key] = (local, storage)
            self._undo.callback(_write_back, local.data, local.detach().clone())
        if not tensor.requires_grad:
            self._undo.callback(_drop_history, tensor if tensor._base is None else tensor._base)

    def save_layout(self, tensor: Any) -> None:
        """Call before `tensor` is pointed at other memory, or reshaped in place."""
        if has_numbers(tensor):
            self._undo.callback(setattr, tensor, "data", tensor.data)

    def save_grad(self, leaf: Any) -> None:
        if id(leaf) not in self._grads and leaf.is_leaf:
            self._grads[id(leaf)] = leaf.grad
            self._undo.callback(_set_grad, leaf, leaf.grad)

    def shield_grad(self, leaf: Any) -> None:
        """Call before a backward pass, which would add to `.grad` in place."""
        self.save_grad(leaf)
        if leaf.is_leaf and leaf.grad is not None and leaf.grad is self._grads[id(leaf)]:
            leaf.grad = leaf.grad.clone()


def _restore_modules(saved: list[tuple[Any, dict[str, Any], dict[str, Any]]]) -> None:
    for module, attributes, buffers in saved:
        if module.training != attributes["training"]:
            module.training = attributes["training"]
        now = module._buffers
        if len(now) != len(buffers) or not all(map(operator.is_, now.values(), buffers.values())):
            now.clear()
            now.update(buffers)
            # Other attributes may describe a buffer, as the length of a cached table does.
            vars(module).update(attributes)


def _write_back(target: Any, elements: Any) -> None:
    with torch.inference_mode(target.is_inference()):
        target.copy_(elements)


def _drop_history(tensor: Any) -> None:
    if tensor.grad_fn is not None:
        tensor.detach_()


def _set_grad(leaf: Any, grad: Any) -> None:
    if leaf.grad is not grad:
        leaf.grad = grad
