"""Samples the steps of a training loop that knows nothing of it.

A step is what lies between two updates by a torch optimizer or, in a loop without one, a backward
pass. Between samples only the optimizer is listened to.
"""

import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from graphwidget.capture.budget import checked_max_bytes
from graphwidget.capture.pytorch.interception import call_keywords, current_context
from graphwidget.capture.pytorch.modules import uncompiled
from graphwidget.capture.pytorch.optimizers import optimizer_steps, weights_of
from graphwidget.capture.pytorch.samples import Sample
from graphwidget.capture.pytorch.settings import quiet_global_hooks
from graphwidget.model import Graph

OnStep = Callable[[int, Graph], None]


@contextmanager
def sample_steps(
    model: Any, *, every: int, max_bytes: float, on_step: OnStep, guards_weights: bool = False
) -> Iterator[None]:
    """Call `on_step` with the graph of steps 0, `every`, 2 × `every` and so on.

    With `guards_weights`, a step with a NaN or Inf comes before its update instead of after it.
    """
    sampler = _Sampler(model, every, checked_max_bytes(max_bytes), on_step, guards_weights)
    error = None
    try:
        with quiet_global_hooks(), optimizer_steps(sampler.before_update, sampler.after_update):
            sampler.update_hook()
            yield
    except BaseException as raised:
        error = raised
        raise
    finally:
        sampler.close(error)
        del error


class _Sampler:
    def __init__(
        self, model: Any, every: int, max_bytes: int, on_step: OnStep, guards_weights: bool
    ) -> None:
        self._model = model
        self._every = every
        self._max_bytes = max_bytes
        self._on_step = on_step
        self._guards_weights = guards_weights
        self._context = current_context()
        self._modules = set(model.modules())
        self._weights = {id(weight) for weight in model.parameters()}
        self._step = 0
        self._last_delivered = -1
        self._recording: Sample | None = None
        # Has had its backward pass, and waits for the update.
        self._waiting: Sample | None = None
        self._module_hook: Any = None
        self._backward_hook: Any = None
        self._has_optimizer = False
        self._is_updating = False
        self._shares: weakref.WeakKeyDictionary[Any, frozenset[int]] = weakref.WeakKeyDictionary()
        self._updated: frozenset[int] = frozenset()

    def update_hook(self) -> None:
        """Listen to module calls only while one could start or end a sample."""
        wanted = self._is_due() or self._recording is not None or self._waiting is not None
        if wanted and self._module_hook is None:
            self._module_hook = register_module_forward_pre_hook(self._before_module)
        elif not wanted and self._module_hook is not None:
            self._module_hook.remove()
            self._module_hook = None

    def before_update(self, optimizer: Any, *_: Any) -> None:
        if _is_in_backward():
            return
        owns_weights = bool(self._share_of(optimizer))
        if owns_weights:
            self._has_optimizer = self._is_updating = True
            if self._recording and not self._recording.is_complete:
                self._recording.take_gradients()  # They may be those of `autograd.grad`.
        if self._recording and self._recording.is_complete:
            self._stop_recording()
        guarded = self._guards_weights and owns_weights and not _is_skipping(optimizer)
        if guarded and self._waiting is not None and self._waiting.graph.find_nonfinite():
            self._deliver(self._waiting)

    def after_update(self, optimizer: Any) -> None:
        share = self._share_of(optimizer)
        # An optimizer may also run in a hook of the backward pass, for one weight at a time.
        if not share or _is_in_backward():
            return
        self._is_updating = False
        self._stop_counting_backward_passes()
        if self._recording is not None:
            self._stop_recording()
        sample = self._waiting
        if sample is not None and _is_skipping(optimizer):
            return
        # Optimizers that divide the weights between them make one step together.
        if self._updated and self._updated.isdisjoint(share):
            self._updated |= share
        else:
            self._updated = share
            self._step += 1
        if sample is not None:
            sample.was_updated = True
            if all(id(weight.tensor) in self._updated for weight in sample.weights):
                self._deliver(sample)
        self.update_hook()

    def close(self, error: BaseException | None) -> None:
        self._stop_counting_backward_passes()
        if self._module_hook is not None:
            self._module_hook.remove()
        sample = self._recording
        if sample is not None and not sample.is_complete and error is not None:
            sample.close(error)
            self._waiting = sample
        elif sample is not None:
            self._stop_recording()
        if self._waiting is not None and (error is None or isinstance(error, Exception)):
            self._deliver(self._waiting)

    def _is_due(self) -> bool:
        return self._step % self._every == 0 and self._step > self._last_delivered

    def _before_module(self, module: Any, args: Any) -> None:
        if torch.compiler.is_compiling() or current_context() != self._context:
            return
        if uncompiled(module) not in self._modules or not torch.is_grad_enabled():
            return
        sample = self._recording
        if _is_in_backward() or (sample is not None and sample.is_inside_model):
            return
        if sample is not None and (sample.is_complete or sample.is_abandoned(uncompiled(module))):
            self._stop_recording()
        if self._waiting is not None and self._is_updating:
            return  # L-BFGS calls its closure again and again. The update starts from the first.
        if self._waiting is not None and self._has_ended(self._waiting):
            self._deliver(self._waiting)
        if self._recording is None and self._is_due():
            sample = Sample(self._step, self._model, uncompiled(module), self._max_bytes)
            self._recording = sample
            sample.recorder.enter_module(module, args, call_keywords())
        self.update_hook()

    def _stop_recording(self) -> None:
        sample, self._recording = self._recording, None
        if sample is not None:
            sample.close()
            # A later micro-batch takes the place of an earlier one, as does a step that a loss
            # scaler made the loop try again.
            if sample.is_complete:
                self._waiting = sample
            elif not sample.has_finite_loss() and sample.graph.find_nonfinite():
                self._deliver(sample)

    def _has_ended(self, sample: Sample) -> bool:
        if not self._has_optimizer and self._backward_hook is None:
            self._has_optimizer = not sample.weights_have_changed() and self._optimizer_exists()
            if not self._has_optimizer:
                self._step += 1
                weight = sample.weights[0].tensor
                self._backward_hook = weight.register_post_accumulate_grad_hook(self._count_step)
        # With a loss that is not finite, a loss scaler would never let the update come.
        return sample.was_updated or not self._has_optimizer or not sample.has_finite_loss()

    def _deliver(self, sample: Sample) -> None:
        self._waiting = None
        self._last_delivered = sample.step
        if sample.was_updated or sample.weights_have_changed():
            sample.measure_updates()
        self._on_step(sample.step, sample.graph)

    def _count_step(self, _: Any) -> None:
        self._step += 1
        self.update_hook()

    def _stop_counting_backward_passes(self) -> None:
        if self._backward_hook is not None:
            self._backward_hook.remove()
            self._backward_hook = None

    def _share_of(self, optimizer: Any) -> frozenset[int]:
        """The model's weights that an optimizer updates."""
        if optimizer not in self._shares:
            self._shares[optimizer] = frozenset(map(id, weights_of(optimizer))) & self._weights
        return self._shares[optimizer]

    def _optimizer_exists(self) -> bool:
        """Asked once at most, to tell accumulated gradients from a loop that never updates."""
        optimizers = (o for o in gc.get_objects() if issubclass(type(o), torch.optim.Optimizer))
        return any(hasattr(o, "param_groups") and self._share_of(o) for o in optimizers)


def _is_skipping(optimizer: Any) -> bool:
    """A fused optimizer is called even for the steps that a loss scaler tells it to skip."""
    return bool(getattr(optimizer, "found_inf", False))


def _is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)
