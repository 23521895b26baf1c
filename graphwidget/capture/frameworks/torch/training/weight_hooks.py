"""Hears the backward passes that reach a model's weights, without seeing any of their ops."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from types import FrameType
from typing import Any

import torch

from graphwidget.capture.frameworks.torch.interception import current_context
from graphwidget.tensors.torch.arrays import has_numbers, local_part, unobserved

Hook = Callable[..., Any]


class WeightHooks:
    """Reports the calls of `backward` in the context that made this object.

    `on_start` gets the roots of the pass and the first weight that it reaches, whose `.grad` is
    still the old one. Both callbacks may run on autograd's thread.
    """

    def __init__(
        self, on_start: Callable[[list[Any], Any], None], on_end: Callable[[], None]
    ) -> None:
        self._on_start = on_start
        self._on_end = never_compiled(on_end)
        self._context = current_context()
        self._thread = threading.get_ident()
        self._hook = never_compiled(self._on_grad)
        self._handles: dict[int, tuple[Any, Any]] = {}
        self._task = self._foreign_task = -1

    def follow(self, weights: Iterable[Any]) -> None:
        """Call it again when weights may have been added, replaced or unfrozen."""
        with unobserved():
            wanted = {id(w): w for w in weights if w.requires_grad and has_numbers(local_part(w))}
            for key in self._handles.keys() - wanted.keys():
                self._handles.pop(key)[1].remove()
            for key in wanted.keys() - self._handles.keys():
                weight = wanted[key]
                self._handles[key] = (weight, weight.register_hook(partial(self._hook, key)))

    def is_own_context(self) -> bool:
        """Also true on autograd's thread, while it works for that context."""
        context = current_context()
        if context == self._context:
            return True
        is_other_thread = context == threading.get_ident() != self._thread
        return is_other_thread and is_in_backward() and len(self._backward_calls()) == 1

    def will_report_end(self) -> bool:
        """Whether `on_end` will be called for the pass that is running."""
        return bool(torch._C._current_graph_task_id() == self._task)

    def stack(self) -> Iterator[FrameType]:
        """The frames of the context's thread, from the inside out."""
        is_here = threading.get_ident() == self._thread
        return _outwards(sys._getframe() if is_here else sys._current_frames().get(self._thread))

    def _on_grad(self, key: int, _: Any) -> None:
        task = torch._C._current_graph_task_id()
        if task in (self._task, self._foreign_task):
            return
        # No call means `autograd.grad`. Two mean a reentrant checkpoint's, or another thread's.
        calls = self._backward_calls()
        if len(calls) == 1 and self.is_own_context():
            self._task = task
            torch.autograd.Variable._execution_engine.queue_callback(self._on_end)
            # No hook is told the loss, and a function mode would slow down every op.
            self._on_start(list(calls[0].f_locals.get("tensors", ())), self._handles[key][0])
        else:
            self._foreign_task = task

    def _backward_calls(self) -> list[FrameType]:
        calls = _calls_of_backward(self.stack())
        if calls and threading.get_ident() != self._thread:
            calls += _calls_of_backward(_outwards(sys._getframe()))
        return calls


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def never_compiled(hook: Hook) -> Hook:
    """For a hook that may run inside a compiled function, and must not be traced with it."""
    disabled = torch._disable_dynamo(lambda *args: hook(*args))

    def call(*args: Any) -> Any:
        # Importing the compiler takes seconds, and without it nothing is compiled.
        return disabled(*args) if "torch._dynamo" in sys.modules else hook(*args)

    return call


def _calls_of_backward(stack: Iterator[FrameType]) -> list[FrameType]:
    return [
        frame
        for callee, frame in pairwise(stack)
        if frame.f_globals is vars(torch.autograd)
        and frame.f_code.co_name == "backward"
        # Under a function mode or a tensor subclass, `backward` calls itself once more.
        and callee.f_code.co_name != "handle_torch_function"
    ]


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
