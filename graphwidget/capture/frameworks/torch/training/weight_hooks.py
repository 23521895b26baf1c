"""Hears the backward passes that reach a model's weights, without seeing any of their ops."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FrameType
from typing import Any

from graphwidget.capture.core.frames import stack
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.compat import is_in_backward, never_compiled
from graphwidget.capture.frameworks.torch.interception import current_context
from graphwidget.tensors.torch.arrays import has_numbers, local_part
from graphwidget.tensors.torch.compat import unobserved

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
        return compat.backward_pass_id() == self._task

    def stack(self) -> Iterator[FrameType]:
        """The frames of the context's thread, from the inside out."""
        is_here = threading.get_ident() == self._thread
        return stack() if is_here else compat.stack_of_thread(self._thread)

    def _on_grad(self, key: int, _: Any) -> None:
        task = compat.backward_pass_id()
        if task in (self._task, self._foreign_task):
            return
        # No call means `autograd.grad`. Two mean a reentrant checkpoint's, or another thread's.
        calls = self._backward_calls()
        if len(calls) == 1 and self.is_own_context():
            self._task = task
            compat.after_backward_pass(self._on_end)
            # No hook is told the loss, and a function mode would slow down every op.
            self._on_start(calls[0], self._handles[key][0])
        else:
            self._foreign_task = task

    def _backward_calls(self) -> list[list[Any]]:
        """The roots of each."""
        calls = compat.roots_of_backward_calls(self.stack())
        if calls and threading.get_ident() != self._thread:
            calls += compat.roots_of_backward_calls(stack())
        return calls
