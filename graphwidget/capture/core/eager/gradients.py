"""Gradients of recorded values, from the library's own backward pass."""

from typing import Any

from graphwidget.capture.core.eager.framework import Framework
from graphwidget.capture.core.failures import NoGradientError
from graphwidget.capture.core.session import Session
from graphwidget.model import Value


class Gradients:
    def __init__(self, framework: Framework, session: Session) -> None:
        self._framework = framework
        self._session = session
        self._followed: set[Value] = set()
        self._leaves: dict[Value, Any] = {}
        self._is_running = False

    def add_leaf(self, tensor: Any, value: Value) -> None:
        self._followed.add(value)
        if self._framework.has_gradient(tensor):
            self._leaves[value] = tensor

    def follow(self, tensor: Any, value: Value) -> None:
        """Worth repeating: a custom gradient's result joins autograd only after it is made."""
        framework = self._framework
        if value in self._followed or not framework.has_gradient(tensor):
            return
        self._followed.add(value)

        def hear(grad: Any) -> None:
            # The user's code may run passes of its own, for other losses.
            if self._is_running:
                self._store(value, grad)

        if not framework.is_leaf(tensor):
            self._session.patcher.on_close(framework.on_gradient(tensor, hear))
        elif all(tensor is not leaf for leaf in self._leaves.values()):
            self._leaves[value] = tensor

    def run(self, loss: Any) -> None:
        if not self._leaves or not self._framework.has_gradient(loss):
            raise NoGradientError(
                "backward= has nothing to differentiate: "
                "the loss depends on no floating input and on no trainable weight."
            )
        self._is_running = True
        try:
            grads = self._framework.gradients(loss, list(self._leaves.values()))
        finally:
            self._is_running = False
        for value, grad in zip(self._leaves, grads, strict=True):
            self._store(value, grad)

    def _store(self, value: Value, grad: Any) -> None:
        if self._framework.is_tensor(grad) and self._framework.library.has_numbers(grad):
            self._session.set_gradient(value, self._session.hold(grad))
