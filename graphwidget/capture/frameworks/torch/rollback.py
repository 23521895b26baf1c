"""Puts back whatever a traced call changed: weights, buffers, gradients, modes and generators."""

import operator
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch

from graphwidget.capture.core.containers import is_code
from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.op_table import tensors_in
from graphwidget.capture.frameworks.torch.regions import Region
from graphwidget.capture.frameworks.torch.sharding import is_gathered, is_sharded
from graphwidget.tensors.torch.arrays import has_numbers, local_part, storage_of
from graphwidget.tensors.torch.compat import unobserved
from graphwidget.tensors.torch.tensors import same_bits
from graphwidget.tensors.torch.transfers import HostCopy, to_host

_HOLDER_DEPTH = 6

Table = dict[Any, Any]


class Restorer:
    """The methods that are given a tensor expect `unobserved` to hold."""

    def __init__(self, session: Session) -> None:
        """All is put back when the session's patcher closes."""
        self.is_running = False
        self._patcher, self._turn = session.patcher, session.turn
        self._generators = session.generators
        self._saved: dict[Any, Any] = {}
        self._grads: dict[int, Any] = {}
        self._modules: list[tuple[Any, Table, Table, Table]] = []
        self._sharded: set[Any] = set()
        for table in (self._saved, self._grads, self._modules, self._sharded):
            self._patcher.on_close(table.clear)
        self._later(_restore_modules, self._modules)
        with unobserved():
            self._save_generators()

    def _save_generators(self) -> None:
        def save(get: Callable[[], Any], restore: Callable[[Any], Any]) -> None:
            self._generators.save_shared(*_unobserved(get, restore))

        save(torch.get_rng_state, torch.set_rng_state)
        for backend in (torch.cuda, torch.xpu):
            if backend.is_initialized():
                save(backend.get_rng_state_all, backend.set_rng_state_all)
        if torch.backends.mps.is_available():
            save(torch.mps.get_rng_state, torch.mps.set_rng_state)

    def _later(self, step: Callable[..., Any], *args: Any) -> None:
        self._patcher.on_close(_run_unobserved, step, *args)

    def save_module(self, module: Any) -> None:
        self._turn.claim(module)
        if is_sharded(module):
            self._sharded.update(module.modules())
            if hasattr(module, "reshard") and not is_gathered(module):
                self._later(module.reshard)
        if isinstance(module, torch.jit.ScriptModule):  # Its writes cannot be seen.
            with unobserved():
                for buffer in module.buffers(recurse=False):
                    self.save_elements(buffer)
        elif not (self.is_running and compat.is_in_functional_call()):
            # FSDP keeps track of which weights it has put in place.
            weights = {} if module in self._sharded else compat.own_parameters(module).copy()
            self._modules.append(
                (module, vars(module).copy(), compat.own_buffers(module).copy(), weights)
            )

    def save_holders(self, item: Any, depth: int = _HOLDER_DEPTH) -> bool:
        """Save the lists, dicts and objects that lead to a tensor, as a key-value cache does."""
        if isinstance(item, torch.Tensor):
            return True
        if not depth or is_code(item) or isinstance(item, ModuleType):
            return False
        is_container = isinstance(item, tuple | list | dict)
        table: Any = item if is_container else getattr(item, "__dict__", ())
        if not table:
            return False
        if (key := ("holder", id(item))) not in self._saved:
            self._saved[key] = False
            entries = table.values() if isinstance(table, dict) else table
            self._saved[key] = bool(sum(self.save_holders(entry, depth - 1) for entry in entries))
            if self._saved[key] and type(table) in (list, dict):
                self._later(_refill, table, table.copy())
        return bool(self._saved[key])

    def save_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        self._later(_refill, optimizer.state, dict(optimizer.state))
        for state in optimizer.state.values():
            if isinstance(state, dict):
                self._later(_refill, state, state.copy())
                for tensor in tensors_in(state.values()):
                    self.save_elements(tensor)

    def save_generator(self, generator: Any) -> None:
        if id(generator) not in self._saved:
            self._saved[id(generator)] = generator
            self._generators.save(*_unobserved(generator.get_state, generator.set_state))

    def save_elements(self, tensor: torch.Tensor, *, surely_written: bool = True) -> None:
        local = local_part(tensor)
        if not has_numbers(local):
            return
        storage = storage_of(local)
        key = id(local) if storage is None else (id(storage), Region.of(local))
        if key not in self._saved:
            self._saved[key] = (local, storage)
            if not local.is_inference():  # Or a backward pass that is pending would refuse it.
                self._later(compat.version_restorer(local))
            place = local.data if storage is None else Region.of(local).once().within(storage)
            self._later(_restore_shape, local, local.data)
            target = local if local.is_sparse else place
            self._later(_write_back, target, to_host(place), surely_written)
        base = compat.base_of(tensor)
        base = tensor if base is None else base
        if ("history", id(base)) not in self._saved:
            self._saved["history", id(base)] = base
            with torch.enable_grad():
                earlier = None if base.grad_fn is None else base.clone()
            self._later(_restore_history, base, base.grad_fn, earlier)

    def save_layout(self, tensor: torch.Tensor) -> None:
        """Call before `tensor` is pointed at other memory, or reshaped in place."""
        if has_numbers(tensor):
            self._later(setattr, tensor, "data", tensor.data)

    def save_swap(self, a: Any, b: Any) -> None:
        self._later(_swap_back, a, b, compat.contents_id(a))

    def save_requires_grad(self, tensor: torch.Tensor) -> None:
        if tensor.is_leaf:
            self._later(_set_requires_grad, tensor, tensor.requires_grad)

    def save_grad(self, leaf: Any) -> None:
        if id(leaf) not in self._grads and (leaf.is_leaf or leaf.retains_grad):
            self._grads[id(leaf)] = leaf.grad
            self._later(_set_grad, leaf, leaf.grad)

    def shield_grad(self, leaf: Any) -> None:
        """Call before a backward pass, which would add to `.grad` in place."""
        self.save_grad(leaf)
        if leaf.is_leaf and leaf.grad is not None and leaf.grad is self._grads[id(leaf)]:
            if leaf.is_cpu or leaf.grad.is_sparse:
                leaf.grad = leaf.grad.clone()
            else:
                self.save_elements(leaf.grad)


def _run_unobserved(step: Callable[..., Any], *args: Any) -> Any:
    with unobserved():
        return step(*args)


def _unobserved(*steps: Callable[..., Any]) -> list[Callable[..., Any]]:
    return [partial(_run_unobserved, step) for step in steps]


def _restore_modules(saved: list[tuple[Any, Table, Table, Table]]) -> None:
    for module, attributes, buffers, parameters in saved:
        # Weights that the call created stay, as a lazy module's do.
        for name, weight in parameters.items():
            if weight is not None and compat.own_parameters(module).get(name, weight) is not weight:
                compat.own_parameters(module)[name] = weight
        if module.training != attributes["training"]:
            module.training = attributes["training"]
        now = compat.own_buffers(module)
        if len(now) != len(buffers) or not all(map(operator.is_, now.values(), buffers.values())):
            # Other attributes may describe a buffer, as the length of a cached table does.
            vars(module).update(attributes)
            _refill(now, buffers)


def _refill(table: Any, entries: Any) -> None:
    if isinstance(table, list):
        table[:] = entries
    else:
        table.clear()
        table.update(entries)


def _swap_back(a: Any, b: Any, contents: int) -> None:
    if compat.contents_id(a) != contents:
        compat.swap_contents(a, b)


def _write_back(target: Any, copy: HostCopy, surely_written: bool) -> None:
    if (elements := copy.wait()) is None:  # The device has failed, and its memory is lost.
        return
    # Memory that was only handed out may be a file that is mapped read-only.
    if surely_written or not same_bits(target, elements):
        with torch.inference_mode(target.is_inference()), torch.no_grad():
            target.copy_(elements)


def _restore_shape(tensor: torch.Tensor, earlier: Any) -> None:
    if not tensor.is_nested and tensor.shape != earlier.shape:  # A kernel resized it.
        with torch.inference_mode(tensor.is_inference()):
            tensor.data = earlier


def _restore_history(tensor: torch.Tensor, history: Any, earlier: Any) -> None:
    """Take in-place ops out of a tensor's history. `earlier` is a copy that has the old one."""
    # PyTorch cannot give a new history to a detached tensor that retains its gradient.
    if tensor.grad_fn is not history and not tensor.retains_grad:
        tensor.detach_()
        if earlier is not None:
            with torch.enable_grad():
                tensor.copy_(earlier)


def _set_requires_grad(tensor: torch.Tensor, flag: bool) -> None:
    if tensor.is_leaf and tensor.requires_grad != flag:
        with torch.inference_mode(tensor.is_inference()):
            tensor.requires_grad = flag


def _set_grad(leaf: Any, grad: torch.Tensor) -> None:
    if leaf.grad is not grad:
        leaf.grad = grad
