"""Decides when a sample of a training loop starts, when it ends, and when it is shown.

A step is what lies between two updates by a torch optimizer or, in a loop without one, a backward
pass. Between samples no op is seen: the optimizer and the weights are listened to, and checked.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from graphwidget.capture.core.keep import Keep
from graphwidget.capture.frameworks.torch.compat import call_keywords, is_in_backward, uncompiled
from graphwidget.capture.frameworks.torch.interception import current_context
from graphwidget.capture.frameworks.torch.op_table import Arguments, Keywords
from graphwidget.capture.frameworks.torch.optimizer_search import find_optimizer
from graphwidget.capture.frameworks.torch.training.optimizers import (
    around_closure,
    optimizer_steps,
)
from graphwidget.capture.frameworks.torch.training.samples import Sample
from graphwidget.capture.frameworks.torch.training.step_count import StepCount
from graphwidget.capture.frameworks.torch.training.step_reports import StepReports
from graphwidget.capture.frameworks.torch.training.weight_hooks import WeightHooks
from graphwidget.model import analyses
from graphwidget.tensors.torch.arrays import local_part
from graphwidget.tensors.torch.compat import unobserved


class Sampler:
    def __init__(self, model: Any, reports: StepReports, keep: Keep | None) -> None:
        self._model = model
        self._keep = keep
        self._reports = reports
        self._checks = reports.checks
        self._seen = reports.sightings
        self._context = current_context()
        self._modules = set(model.modules())
        self._count = StepCount(model)
        self._weight_hooks = WeightHooks(
            partial(self.run, self._before_backward), partial(self.run, self._after_backward)
        )
        self._module_hook: Any = None
        self._recording: Sample | None = None
        # Has had its backward pass, and waits for the update.
        self._waiting: Sample | None = None
        # The latest pass, if it had a fault and was counted as a step that the loop skips.
        self._skipped: Sample | None = None
        self._optimizer_has_stepped = False
        self._optimizer_exists: bool | None = None
        self._counts_passes = False
        # A step with a fault was skipped, so the next is recorded whatever its number.
        self._owes_step = False
        self._failed_step: int | None = None
        self._is_closed = False
        self._has_closure_run = False
        # None until an optimizer steps inside a backward pass; then whether one did in this pass.
        self._updated_in_backward: bool | None = None
        self._withheld: list[tuple[Any, Any]] = []

    @contextmanager
    def listening(self) -> Iterator[None]:
        before, after = partial(self.run, self._before_step), partial(self.run, self._after_step)
        with optimizer_steps(before, after, self._weight_hooks.is_own_context):
            self.run(self._follow_model)
            yield

    def run(self, handler: Callable[..., Any], *args: Any) -> Any:
        """Every hook goes through here. Only `on_step` may raise into the user's loop."""
        result = None
        with self._reports.shield("record", self._count.next):
            result = handler(*args)
        self._update_module_hook()
        self._reports.flush()
        return result

    def close(self, error: BaseException | None) -> None:
        self._is_closed = True
        self._weight_hooks.follow(())
        sample = self._recording
        if sample is not None and not sample.is_complete and error is not None:
            self._recording = None
            self._waiting = sample if sample.close(error) else self._waiting
        self._stop_recording()
        if error is not None and not isinstance(error, Exception):
            return
        sample = self._waiting
        if sample and not sample.was_updated and sample.is_overflow() and self._has_optimizer():
            self._seen.overflow, self._waiting = True, None
        self._read_checks(wait=True, are_current=False)
        self._deliver()

    def _follow_model(self) -> None:
        self._count.refresh()
        self._weight_hooks.follow(self._count.weights.values())

    def _update_module_hook(self) -> None:
        """Listen to module calls only while one could start or end a sample."""
        wanted = not self._is_closed and (self._is_due() or self._has_sample())
        if wanted and self._module_hook is None:
            self._module_hook = register_module_forward_pre_hook(self._before_module)
        elif not wanted and self._module_hook is not None:
            self._module_hook.remove()
            self._module_hook = None

    def _is_due(self) -> bool:
        step = self._count.next
        is_chosen = self._owes_step or step % self._reports.every == 0
        return is_chosen and step > self._reports.last_step and step != self._failed_step

    def _has_sample(self) -> bool:
        return self._recording is not None or self._waiting is not None

    def _before_module(self, module: torch.nn.Module, args: Any) -> None:
        if torch.compiler.is_compiling() or uncompiled(module) not in self._modules:
            return
        if is_in_backward():
            return
        if current_context() != self._context:
            self._seen.call_in_other_thread |= isinstance(current_context(), int)
            return
        self._seen.call = True
        sample = self._recording
        if torch.is_grad_enabled() and not (sample is not None and sample.is_inside_model):
            self._seen.call_with_gradients = True
            self.run(self._end_sample, uncompiled(module))
            self.run(self._start_sample, module, args, call_keywords())

    def _end_sample(self, module: torch.nn.Module) -> None:
        sample = self._recording
        if sample is not None and (sample.is_complete or sample.is_abandoned(module)):
            self._stop_recording()
        sample = self._waiting
        if sample is None or self._has_closure_run:
            return
        if not (self._optimizer_has_stepped or self._counts_passes):
            self._counts_passes = sample.weights_have_changed() or not self._has_optimizer()
        has_ended = self._counts_passes and self._updated_in_backward is not False
        if has_ended:
            self._count.next = max(self._count.next, sample.step + 1)
        if has_ended or sample.was_updated:
            self._deliver()
        elif sample.has_fault():  # A loss scaler, or the loop, may never let the update come.
            self._deliver_skipped(sample)

    def _start_sample(
        self, module: torch.nn.Module, args: Arguments, keywords: Callable[[], Keywords]
    ) -> None:
        # L-BFGS calls its closure again and again, and SAM calls it with shifted weights.
        # The update starts from the first pass.
        waiting = self._waiting
        if waiting is not None and (self._has_closure_run or waiting.weights_were_written()):
            return
        if self._recording is not None or not self._is_due():
            return
        self._read_checks(wait=True, are_current=False)
        self._count.next -= self._checks.log.take_discount()
        if not self._is_due():
            return
        self._follow_model()
        step, max_bytes = self._count.next, self._reports.max_bytes
        self._failed_step = step  # Or a later module's call would start half a graph.
        self._recording = Sample(
            step, self._model, uncompiled(module), max_bytes, self._keep, self._reports.shield
        )
        self._failed_step = None
        self._recording.state.update_log = self._reports.updates
        self._reports.updates.start_graph()
        self._recording.recorder.enter_module(module, args, keywords)

    def _before_backward(self, roots: list[torch.Tensor], weight: torch.Tensor) -> None:
        self._seen.backward_or_update = True
        if self._skipped is not None and self._skipped.is_complete:
            with unobserved():
                if weight.grad is not None and local_part(weight.grad).any():
                    self._uncount_skipped()  # The gradients accumulate.
        self._skipped = None
        if self._updated_in_backward:
            self._updated_in_backward = False
        self._checks.check_loss(self._count.of_backward_pass(), roots)

    def _after_backward(self) -> None:
        guards, step = self._reports.guards_weights, self._count.next
        has_failed = self._recording.state.has_given_up if self._recording else False
        if has_failed or self._failed_step == step:  # No sample will tell what kind of loop it is.
            self._counts_passes |= bool(self._updated_in_backward) or not self._has_optimizer()
        if self._counts_passes and self._updated_in_backward is not False:
            self._count.next += 1
        by_hand = self._counts_passes or (guards and not self._has_optimizer())
        if by_hand and self._updated_in_backward is None:
            self._checks.check_gradients(step, list(self._count.weights.values()))
        self._read_checks(wait=guards)
        is_left_to_step = self._optimizer_has_stepped and not self._updated_in_backward
        if guards and self._reports.faults and not is_left_to_step:
            self._halt()

    def _before_step(
        self, optimizer: torch.optim.Optimizer, args: Arguments, kwargs: Keywords
    ) -> Any:
        share = self._count.share_of(optimizer)
        if is_in_backward():
            return self._before_step_in_backward(optimizer, share) if share else None
        if self._recording and self._recording.is_complete:
            self._stop_recording()
        if not share:
            self._seen.other_optimizer = type(optimizer).__name__
            if self._has_sample():
                self._reports.updates.before_step(optimizer)
            return None
        self._seen.backward_or_update = self._optimizer_has_stepped = True
        self._counts_passes = self._has_closure_run = False
        if self._waiting and self._waiting.was_updated and self._count.starts_step(share):
            self._deliver()
        after_closure = partial(self.run, self._after_closure, optimizer)
        arguments = around_closure(args, kwargs, lambda: None, after_closure)
        if arguments is None:
            self._before_writing(optimizer)
        return arguments

    def _after_closure(self, optimizer: torch.optim.Optimizer) -> None:
        self._has_closure_run = True
        self._before_writing(optimizer)

    def _before_writing(self, optimizer: torch.optim.Optimizer) -> None:
        if self._recording and not self._recording.is_complete:
            self._recording.take_gradients()  # They may be those of `autograd.grad`.
        self._stop_recording()
        share, guards = self._count.share_of(optimizer), self._reports.guards_weights
        self._checks.check_gradients(self._count.of_update(share), self._weights(share), optimizer)
        self._read_checks(wait=guards)
        sample = self._waiting
        if sample is None or _is_skipping(optimizer):
            return
        self._reports.updates.before_step(optimizer)
        if sample.is_overflow():
            sample.drop_unused_overflows(
                share | self._count.updated if sample.was_updated else share
            )
        if guards and (self._reports.faults or analyses(sample.graph).find_nonfinite()):
            self._deliver()

    def _before_step_in_backward(
        self, optimizer: torch.optim.Optimizer, share: frozenset[int]
    ) -> None:
        """An optimizer may run in a hook of the backward pass, for one weight at a time."""
        self._updated_in_backward = True
        if self._recording is not None:
            self._recording.take_before_update(share)
        self._checks.check_gradients(self._count.next, self._weights(share), optimizer)
        if not self._reports.guards_weights:
            self._read_checks(wait=False)
        elif self._weight_hooks.will_report_end():
            # The stop comes when the pass is whole. Without a gradient, the step does nothing.
            self._reports.faults += self._checks.read(wait=True)
            for weight in self._weights(share) if self._reports.faults else ():
                self._withheld.append((weight, weight.grad))
                weight.grad = None
        else:
            self._read_checks(wait=True)
            if self._reports.faults:
                self._halt()

    def _after_step(self, optimizer: torch.optim.Optimizer) -> None:
        share = self._count.share_of(optimizer)
        # The update before a sample tells whether the sample's gradients were cleared.
        every = self._reports.every
        if self._has_sample() or self._count.next % every in (0, every - 1):
            self._reports.updates.after_step(optimizer)
        else:
            self._reports.updates.forget_gradients()
        if not share:
            return
        if is_in_backward():
            while self._withheld:
                weight, grad = self._withheld.pop()
                weight.grad = grad
            self._checks.check_update(self._count.next, self._weights(share), optimizer)
            return
        self._has_closure_run = False
        self._stop_recording()
        if self._skipped is not None:
            self._uncount_skipped()
        waits = self._reports.guards_weights or self._waiting is not None
        flag = getattr(optimizer, "found_inf", None)
        is_unread = isinstance(flag, torch.Tensor) and not (waits or flag.is_cpu)
        if not is_unread and _is_skipping(optimizer):
            return
        step, is_new = self._count.of_update(share), self._count.starts_step(share)
        self._count.count_update(share)
        self._checks.check_update(step, self._weights(share), optimizer)
        if is_unread and is_new:
            self._checks.log.discount(flag)
        self._read_checks(wait=waits)
        if (sample := self._waiting) is not None:
            sample.was_updated = True
            is_whole = all(id(weight.tensor) in self._count.updated for weight in sample.weights)
            if is_whole or self._count.is_step_complete() or self._reports.faults:
                self._deliver()

    def _read_checks(self, *, wait: bool, are_current: bool = True) -> None:
        self._reports.faults += self._checks.read(wait=wait)
        if not self._has_sample():
            self._reports.add_unrecorded(are_current=are_current)

    def _halt(self) -> None:
        if self._recording is not None:
            self._recording.take_gradients()
        self._reports.add_halt()

    def _stop_recording(self) -> None:
        sample, self._recording = self._recording, None
        if sample is None:
            return
        if not sample.close():
            self._seen.lost_step, self._failed_step = True, sample.step
            if sample.is_complete and not (self._counts_passes or self._has_optimizer()):
                self._counts_passes, self._count.next = True, sample.step + 1
            return
        # A later micro-batch takes the place of an earlier one, as does a step that a loss
        # scaler made the loop try again.
        if sample.is_complete:
            self._waiting = sample
        elif not sample.has_finite_loss() and analyses(sample.graph).find_nonfinite():
            self._deliver_skipped(sample)

    def _deliver(self) -> None:
        if self._waiting is not None:
            self._read_checks(wait=True)
            sample, self._waiting, self._owes_step = self._waiting, None, False
            self._reports.add_sample(sample)

    def _deliver_skipped(self, sample: Sample) -> None:
        was_owed, self._waiting = self._owes_step, sample
        self._deliver()
        # Once only, or a run that stays broken would be recorded at every step.
        self._owes_step, self._skipped = not was_owed, sample
        self._count.next += 1

    def _uncount_skipped(self) -> None:
        """The pass was part of a step after all, and that step has been shown."""
        self._count.next -= 1
        self._owes_step, self._skipped = False, None
        for sample in filter(None, (self._recording, self._waiting)):
            sample.step = self._count.next

    def _has_optimizer(self) -> bool:
        """Tells gradients that accumulate before the first update from a loop without updates."""
        if self._optimizer_exists is None and not self._optimizer_has_stepped:
            found = find_optimizer(self._weight_hooks.stack(), self._count.share_of)
            self._optimizer_exists = found is not None
        return self._optimizer_has_stepped or bool(self._optimizer_exists)

    def _weights(self, share: frozenset[int]) -> list[Any]:
        return [self._count.weights[key] for key in share]


def _is_skipping(optimizer: torch.optim.Optimizer) -> bool:
    """A fused optimizer is called even for the steps that a loss scaler tells it to skip."""
    return bool(getattr(optimizer, "found_inf", False))
