"""Runs backward passes with the gradients listening."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.autograd.checkpoints import Checkpoints
from graphwidget.capture.frameworks.torch.autograd.gradients import Gradients
from graphwidget.capture.frameworks.torch.bindings import Bindings
from graphwidget.capture.frameworks.torch.op_table import Arguments, Keywords, tensors_in
from graphwidget.capture.frameworks.torch.rollback import Restorer
from graphwidget.capture.frameworks.torch.write_guards import Guards
from graphwidget.model import Value
from graphwidget.tensors.torch.compat import are_transforms_active, unobserved


class BackwardPasses:
    """Gradients add up over calls of `backward`, as `.grad` does.

    Those of `autograd.grad` are a different quantity, and show only until `backward` is called.
    """

    def __init__(
        self,
        gradients: Gradients,
        bindings: Bindings,
        session: Session,
        guards: Guards,
        restorer: Restorer | None,
    ) -> None:
        self.checkpoints = Checkpoints(gradients)
        self.is_running = False
        self.listens_to_leaves = True
        self.roots: list[Value] = []
        self._gradients = gradients
        self._bindings = bindings
        self._session = session
        self._guards = guards
        self._restorer = restorer
        self._provisional = False
        self._accumulated = False

    def accumulate(self, func: Any, args: Arguments, kwargs: Keywords, *, adds_roots: bool) -> None:
        """The user's call of `backward`."""
        roots = tensors_in(args[:1])
        with unobserved():
            self._start_accumulating(roots if adds_roots else [])
            leaves = [leaf.tensor for leaf in self._gradients.leaves.values()]
            if self._restorer is not None:
                leaves += self._gradients.leaves_behind_entrances()
            for tensor in leaves:
                if compat.accumulation_hooks(tensor):  # They may update it, and are not heard.
                    self._guards.before_write(tensor)
            if self._restorer is not None:
                for tensor in leaves:
                    self._restorer.shield_grad(tensor)
                # A history from before the trace is the user's to free.
                if self._gradients.entrances:
                    kwargs = {**kwargs, "retain_graph": True}
        with self._listening(roots, leaves=self.listens_to_leaves):
            func(*args, **kwargs)

    def compute(self, func: Any, args: Arguments, kwargs: Keywords) -> tuple[list[Value], Any]:
        """The user's call of `autograd.grad`. Returns the values that it read, and its result."""
        roots, targets = tensors_in(args[:1]), tensors_in(args[1:2])
        batched = kwargs.get("is_grads_batched") or are_transforms_active()
        shown = not self._accumulated and not batched
        with unobserved():
            operands = tensors_in((*args, *kwargs.values()))
            inputs = [self._bindings.value_of(tensor) for tensor in operands]
            if shown and self._provisional:
                self._gradients.clear()
        self._provisional |= shown
        with self._listening(roots if shown else [], leaves=False):
            grads = func(*args, **kwargs)
        if shown and isinstance(grads, tuple) and len(grads) == len(targets):
            with unobserved():
                for value, grad in zip(inputs[len(roots) :], grads, strict=False):
                    self._gradients.assign(value, grad)
        return inputs, grads

    def differentiate(self, loss: torch.Tensor) -> None:
        """For `trace`: unlike `backward`, this runs no hook of an optimizer or of DDP."""
        gradients = self._gradients
        if self.checkpoints.seen:  # They refuse to work under `autograd.grad`.
            self.accumulate(torch.autograd.backward, (loss,), {}, adds_roots=True)
            return
        with unobserved():
            self._start_accumulating([loss])
            leaves = [leaf for leaf in gradients.leaves.values() if leaf.tensor.requires_grad]
            # All gradients at once would take the model's size on the device.
            diverted = [leaf for leaf in leaves if not leaf.tensor.is_cpu]
        targets: list[tuple[Any, list[Value]]]
        targets = [(leaf.tensor, leaf.values if leaf.tensor.is_cpu else []) for leaf in leaves]
        targets += [(edge, [value]) for value, edge in gradients.entrances.items()]
        if not targets:
            return
        with self._listening([loss], leaves=False):
            for leaf in diverted:
                gradients.divert(leaf)
            wanted, retain = [target for target, _ in targets], bool(gradients.entrances)
            grads = torch.autograd.grad(loss, wanted, allow_unused=True, retain_graph=retain)
        with unobserved():
            for (_, values), grad in zip(targets, grads, strict=True):
                for value in values:
                    gradients.assign(value, grad)

    def _start_accumulating(self, roots: list[torch.Tensor]) -> None:
        for root in roots:
            self.roots.append(self._bindings.value_of(root))
            self._session.add_loss(self.roots[-1])
        if self._provisional:
            self._gradients.clear()
        self._provisional, self._accumulated = False, True

    @contextmanager
    def _listening(self, roots: list[torch.Tensor], *, leaves: bool) -> Iterator[None]:
        self.is_running = True
        try:
            with unobserved():
                self._gradients.listen([root.grad_fn for root in roots], self.checkpoints.prepare)
                if leaves:
                    self._gradients.listen_to_leaves()
            # An accelerator's hooks would run on another thread, which no recording hears.
            with torch.autograd.set_multithreading_enabled(False):
                yield
        finally:
            self.is_running = False
            self.checkpoints.restore()
            with unobserved():
                self._gradients.stop_listening()
