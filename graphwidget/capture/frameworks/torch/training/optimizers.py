"""Hears optimizers' steps, and keeps them out of a recording."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from graphwidget.capture.core.frames import stack
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.compat import never_compiled
from graphwidget.capture.frameworks.torch.interception import current_context
from graphwidget.capture.frameworks.torch.op_table import Arguments, Keywords
from graphwidget.capture.frameworks.torch.optimizer_search import weights_of
from graphwidget.capture.frameworks.torch.state import RecordingState
from graphwidget.capture.frameworks.torch.training.update_blame import RecordedUpdates
from graphwidget.tensors.torch.compat import unobserved


@contextmanager
def optimizer_steps(
    before: Callable[[Any, Arguments, Keywords], Any],
    after: Callable[[Any], None],
    is_own: Callable[[], bool],
) -> Iterator[None]:
    """Report the steps for which `is_own` holds. Of nested ones, only the outermost."""
    running: list[FrameType] = []

    def on_start(optimizer: torch.optim.Optimizer, args: Arguments, kwargs: Keywords) -> Any:
        if not is_own():
            return None
        # A step that raised never reported its end.
        if running and running[0] not in stack():
            running.clear()
        running.append(compat.optimizer_step_frame())
        return before(optimizer, args, kwargs) if len(running) == 1 else None

    def on_end(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if running and is_own():
            running.pop()
            if not running:
                after(optimizer)

    with (
        register_optimizer_step_pre_hook(never_compiled(on_start)),
        register_optimizer_step_post_hook(never_compiled(on_end)),
    ):
        yield


def around_closure(
    args: Arguments, kwargs: Keywords, before: Callable[[], None], after: Callable[[], None]
) -> tuple[Arguments, Keywords] | None:
    """The arguments of a step whose closure makes these calls. None if it has no closure."""
    closure = args[1] if len(args) > 1 else kwargs.get("closure")
    if not callable(closure):
        return None

    def surrounded(*closure_args: Any, **closure_kwargs: Any) -> Any:
        before()
        loss = closure(*closure_args, **closure_kwargs)
        after()
        return loss

    if len(args) > 1:
        return (args[0], surrounded, *args[2:]), kwargs
    return args, {**kwargs, "closure": surrounded}


@contextmanager
def steps_left_out(state: RecordingState) -> Iterator[None]:
    context = current_context()
    blame = RecordedUpdates(state)

    def pause(optimizer: torch.optim.Optimizer) -> None:
        if not state.passes.is_running:
            state.paused = True
        with unobserved():
            weights = [weight for weight in weights_of(optimizer) if weight.grad is not None]
            blame.before_writing(weights)
            state.update_unseen(weights, type(optimizer).__name__)
        state.update_log.before_step(optimizer, state.graph.editor.next_id)

    def resume() -> None:
        state.paused = False

    def before(optimizer: torch.optim.Optimizer, args: Arguments, kwargs: Keywords) -> Any:
        if state.restorer is not None:
            with unobserved():
                state.restorer.save_optimizer(optimizer)
        state.updates.start()
        pause(optimizer)
        return around_closure(args, kwargs, resume, partial(pause, optimizer))

    def after(optimizer: torch.optim.Optimizer) -> None:
        blame.after_step(optimizer)
        state.update_log.after_step(optimizer)
        resume()

    try:
        with optimizer_steps(before, after, lambda: current_context() == context):
            yield
    finally:
        blame.finish()
        state.guarded(state.update_log.annotate)(state.graph, state.evidence.weights, stack())
