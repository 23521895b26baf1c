"""Gradients inside a reentrant checkpoint, whose ops get a history only when they are run again."""

import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.autograd.gradients import Gradients
from graphwidget.capture.frameworks.torch.op_table import (
    Role,
    classify,
    new_results,
    tensors_in,
    written_tensors,
)
from graphwidget.model import Node
from graphwidget.tensors.torch.compat import unobserved


class Checkpoints:
    def __init__(self, gradients: Gradients) -> None:
        self.seen = False
        self._gradients = gradients
        self._ops: weakref.WeakKeyDictionary[Any, list[Node]] = weakref.WeakKeyDictionary()
        self._replaced: list[tuple[Any, Callable[..., Any]]] = []

    def note(self, op: Node) -> None:
        """Call for each op that runs without gradients."""
        for node in compat.reentrant_checkpoints():
            self.seen = True
            self._ops.setdefault(node, []).append(op)

    def prepare(self, node: Any) -> None:
        """Have an autograd node's second run, if it has one, matched with its first."""
        if (ops := self._ops.get(node)) and callable(getattr(node, "run_function", None)):
            self._replaced.append((node, node.run_function))
            node.run_function = partial(self._rerun, node.run_function, ops)
            # Those of its results that are made inside get their whole gradient there.
            inside, taps = set(ops), self._gradients.taps_of(node)
            taps[:] = [tap for tap in taps if tap.value.producer not in inside]

    def restore(self) -> None:
        while self._replaced:
            node, function = self._replaced.pop()
            node.run_function = function

    def _rerun(self, function: Callable[..., Any], ops: list[Node], *args: Any) -> Any:
        with _Replay(self, self._gradients, ops):
            result = function(*args)
        with unobserved():
            self._gradients.listen([t.grad_fn for t in tensors_in((result,))], self.prepare)
        return result


class _Replay(TorchFunctionMode):
    def __init__(self, checkpoints: Checkpoints, gradients: Gradients, ops: list[Node]) -> None:
        super().__init__()
        self._checkpoints = checkpoints
        self._gradients = gradients
        self._ops = deque(ops)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        function = classify(func)
        if function.role is not Role.OP or not self._ops or self._ops[0].op != function.name:
            return func(*args, **kwargs)
        written = written_tensors(function, args, kwargs)
        with unobserved():
            overwritten = written if function.changes_elements else []
            bypassed = [self._gradients.views_before_write(tensor) for tensor in overwritten]
        result = func(*args, **kwargs)
        results = written + new_results(result, tensors_in((*args, *kwargs.values())))
        with unobserved():
            if [tuple(t.shape) for t in results] == [v.shape for v in self._ops[0].outputs]:
                self._follow(self._ops.popleft(), results, bypassed)
        return result

    def _follow(self, op: Node, results: list[torch.Tensor], bypassed: list[Any]) -> None:
        if not torch.is_grad_enabled():
            self._checkpoints.note(op)
            return
        for position, (tensor, value) in enumerate(zip(results, op.outputs, strict=True)):
            if tensor.requires_grad and position < len(bypassed):
                self._gradients.follow_write(tensor, value, bypassed[position])
            elif tensor.requires_grad:
                self._gradients.follow_result(tensor, value, foreign=False)
