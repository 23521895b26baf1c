"""Samples the steps of a training loop that knows nothing of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from graphwidget.capture.core.budget import checked_max_bytes
from graphwidget.capture.core.keep import Keep
from graphwidget.capture.frameworks.torch.settings import quiet_global_hooks
from graphwidget.capture.frameworks.torch.training.sampler import Sampler
from graphwidget.capture.frameworks.torch.training.step_reports import OnStep, StepReports
from graphwidget.errors import GraphWidgetError


@contextmanager
def sample_steps(
    model: Any,
    *,
    every: int,
    max_bytes: float,
    on_step: OnStep,
    on_no_step: Callable[[str], None] | None = None,
    guards_weights: bool = False,
    keep: Keep | None = None,
) -> Iterator[None]:
    """Call `on_step` with the graphs of steps 0, `every`, 2 × `every`, and of steps with a fault.

    With `guards_weights`, a step with a NaN or Inf comes before its update instead of after it,
    and `on_step` is expected to raise. If no step came, `on_no_step` is told why.
    """
    reports = StepReports(model, every, checked_max_bytes(max_bytes), on_step, guards_weights)
    sampler = Sampler(model, reports, keep)
    error = None
    try:
        with quiet_global_hooks(), sampler.listening():
            yield
    except BaseException as raised:
        error = raised
        raise
    finally:
        # The user's own error matters more than ours.
        is_users = error is not None and error is not reports.halt
        with suppress(GraphWidgetError) if is_users else nullcontext():
            sampler.run(sampler.close, error)
        error = reports.halt = None
        if on_no_step is not None and not reports.sightings.step:
            on_no_step(reports.sightings.reason(model, reports.shield.first_failure))
