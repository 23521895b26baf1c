"""Faults to plant in a model. Each says at which op `compare` must put it."""

from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

from torch.utils._python_dispatch import TorchDispatchMode


class Planted(NamedTuple):
    title: str
    install: Callable
    """Given the model, a context manager."""
    is_at: Callable
    """Given a node, whether that is the right one."""


def _op_in(path, op):
    return lambda node: node.op == op and node.cluster is not None and node.cluster.path == path


def _added_here(op):
    """The lambdas of the tests are the only code of theirs that a model runs."""
    return lambda node: node.op == op and "suites" in node.source.file


def weight(name, title, change):
    @contextmanager
    def install(model):
        tensor = model.state_dict()[name]
        before = tensor.clone()
        tensor.copy_(change(before.clone()))
        yield
        tensor.copy_(before)

    return Planted(f"{name}: {title}", install, lambda node: node.name == name)


def hook(path, title, change, op):
    def install(model):
        return model.get_submodule(path).register_forward_hook(lambda _, __, out: change(out))

    return Planted(f"{path}: {title}", install, _added_here(op))


def setting(path, name, value, op, inside=""):
    def install(model):
        return patch.object(model.get_submodule(path), name, value)

    return Planted(f"{path}: {name}={value}", install, _op_in(path + inside, op))


def forward(path, title, function, op, at=None):
    """`at` is the module whose `op` first reads the result, where the fault leaves no op."""

    def install(model):
        module = model.get_submodule(path)
        return patch.object(module, "forward", lambda *args, **_: function(module, *args))

    return Planted(f"{path}: {title}", install, _op_in(at or path, op))


class _WrongKernel(TorchDispatchMode):
    """Below the recorder, which sees the same op with the same arguments."""

    def __init__(self, kernel, change):
        super().__init__()
        self.kernel, self.change, self.is_on = kernel, change, False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if self.is_on and self.kernel in func.__name__:
            self.is_on = False
            first = result[0] if isinstance(result, tuple) else result
            first.copy_(self.change(first))
        return result


def kernel(path, name, title, change, op):
    def install(model):
        module, stack = model.get_submodule(path), ExitStack()
        mode = stack.enter_context(_WrongKernel(name, change))
        stack.enter_context(
            module.register_forward_pre_hook(lambda *_: setattr(mode, "is_on", True))
        )
        return stack

    return Planted(f"{path}: the {name} kernel {title}", install, _op_in(path, op))
