"""Keeps an optimizer's step out of a recording, without losing the weights that ran."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from graphwidget.capture.pytorch.functions import Arguments, Keywords
from graphwidget.capture.pytorch.interception import current_context
from graphwidget.capture.pytorch.recorder import Recorder
from graphwidget.tensors.torch_arrays import unobserved


def weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


@contextmanager
def optimizer_steps(
    before: Callable[[Any, Arguments, Keywords], Any], after: Callable[[Any], None]
) -> Iterator[None]:
    """Report this context's steps. Of an optimizer that wraps another, only the outer one's."""
    context = current_context()
    running: list[FrameType] = []

    def on_start(optimizer: Any, args: Arguments, kwargs: Keywords) -> Any:
        if current_context() != context:
            return None
        # A step that raised never reported its end.
        if running and not any(
            frame is running[0] for frame, _ in traceback.walk_stack(sys._getframe())
        ):
            running.clear()
        running.append(sys._getframe(1))
        return before(optimizer, args, kwargs) if len(running) == 1 else None

    def on_end(optimizer: Any, *_: Any) -> None:
        if current_context() == context and running:
            running.pop()
            if not running:
                after(optimizer)

    with register_optimizer_step_pre_hook(on_start), register_optimizer_step_post_hook(on_end):
        yield


@contextmanager
def steps_left_out(recorder: Recorder) -> Iterator[None]:
    def pause(optimizer: Any) -> None:
        if not recorder.backward.is_running:
            recorder.paused = True
        with unobserved():
            weights = [weight for weight in weights_of(optimizer) if weight.grad is not None]
            recorder.update_unseen(weights)

    def resume(_: Any) -> None:
        recorder.paused = False

    def before(optimizer: Any, args: Arguments, kwargs: Keywords) -> Any:
        if recorder.restorer is not None:
            with unobserved():
                recorder.restorer.save_optimizer(optimizer)
        recorder.updates.start()
        pause(optimizer)
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if not callable(closure):
            return None

        def recorded_closure() -> Any:
            resume(optimizer)
            loss = closure()
            pause(optimizer)
            return loss

        if len(args) > 1:
            return (args[0], recorded_closure, *args[2:]), kwargs
        return args, {**kwargs, "closure": recorded_closure}

    with optimizer_steps(before, resume):
        yield
