"""One training step, from its first module call to the update of its weights."""

import dataclasses
import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch.nn.modules.module import register_module_forward_hook

from graphwidget.capture.core.keep import Keep
from graphwidget.capture.core.own_errors import Shield
from graphwidget.capture.frameworks.torch.autograd.gradients import Leaf
from graphwidget.capture.frameworks.torch.compat import uncompiled
from graphwidget.capture.frameworks.torch.op_table import tensors_returned
from graphwidget.capture.frameworks.torch.recorder import TorchRecorder
from graphwidget.capture.frameworks.torch.settings import usual_fast_paths
from graphwidget.capture.frameworks.torch.sharding import is_sharded
from graphwidget.capture.frameworks.torch.training.finite_checks import all_finite
from graphwidget.capture.frameworks.torch.training.update_sizes import update_norms
from graphwidget.model import Node, Value, facts
from graphwidget.model.facts.gradients import Losses
from graphwidget.tensors import Stats
from graphwidget.tensors.torch.arrays import LIBRARY, has_numbers, local_part
from graphwidget.tensors.torch.compat import unobserved, version_of
from graphwidget.tensors.torch.tensors import same_bits, whole_array

SMALLEST_LOSS_SCALE = 128
SHARDS_NOTE = (
    "Under FSDP, a weight's gradient is this rank's own for the last backward pass, before "
    "averaging. Its update ratio is that of this rank's shard."
)
OVERFLOW_NOTE = (
    "Some gradients are not shown: they hold an overflow that the loss scaler caught, and were "
    "not used in this update."
)


class Weight(NamedTuple):
    tensor: torch.Tensor
    value: Value
    before: Any


class _Mark:
    """Lives as long as the autograd node that it is put on."""


class Sample:
    """Records from its creation until `close`."""

    def __init__(
        self,
        step: int,
        model: Any,
        module: torch.nn.Module,
        max_bytes: int,
        keep: Keep | None,
        shield: Shield,
    ) -> None:
        self.step = step
        self.weights: list[Weight] = []
        self.was_updated = False
        self.has_finite_gradients = True
        self._shield = shield
        self._roots: list[Value] = []
        self._next_unread = 0
        self._trained: set[Node] = set()
        self._loss: Value | None = None
        self._versions: list[int] = []
        self._taken: set[int] = set()
        self._model_weights = [id(weight) for weight in model.parameters()]
        self._modes = {module: module.training}
        self._results: list[weakref.ref[_Mark]] = []
        self._stack = ExitStack()
        self.recorder = TorchRecorder.for_model(model, max_bytes, keep)
        self.state = self.recorder.state
        self.graph = self.state.graph
        self.trainable = self.state.evidence.weights
        # FSDP takes a gathered weight's gradient away before the backward pass has ended.
        self._sharded_model = uncompiled(model) if any(map(is_sharded, model.modules())) else None
        self.state.passes.listens_to_leaves = self._sharded_model is not None
        self.state.progress = None  # It would leave a line in the notebook for every step.
        self.state.after_backward = self.take_gradients
        with ExitStack() as stack:
            stack.enter_context(usual_fast_paths())
            stack.enter_context(self.recorder.session.recording(self.recorder))
            stack.enter_context(register_module_forward_hook(self._after_module))
            self._stack = stack.pop_all()

    @property
    def is_complete(self) -> bool:
        """Whether a backward pass has reached the model."""
        return bool(self.weights)

    @property
    def is_inside_model(self) -> bool:
        has_ended = self.is_complete or self.state.has_given_up
        return not has_ended and self.state.modules.current.module is not None

    def is_abandoned(self, module: torch.nn.Module) -> bool:
        """Whether the pass so far was an evaluation or was given up, as the next call tells."""
        if self.state.has_given_up or (module in self._modes and self._nonfinite_loss()):
            return True
        switched = self._modes.setdefault(module, module.training) != module.training
        return switched or any(mark() is None for mark in self._results)

    def close(self, error: BaseException | None = None) -> bool:
        """Whether the graph is whole."""
        with self._shield("record", self.step):
            try:
                with unobserved():
                    self.state.keeper.settle_weights()
                if not self.is_complete:
                    self._end_at_nonfinite_loss()
                self._note_losses()
            finally:
                if error is None:
                    self._stack.close()
                else:
                    self._stack.__exit__(type(error), error, error.__traceback__)
            return not self.state.has_given_up
        return False

    def has_finite_loss(self) -> bool:
        return all(map(is_finite, self._roots))

    def has_scaled_loss(self) -> bool:
        """Whether gradients that overflow are expected, and will be thrown away."""
        return any(_is_scaling(root.producer) for root in self._roots)

    def is_overflow(self) -> bool:
        return not self.has_finite_gradients and self.has_finite_loss() and self.has_scaled_loss()

    def has_fault(self) -> bool:
        return not (self.has_finite_loss() and (self.has_finite_gradients or self.is_overflow()))

    def drop_unused_overflows(self, updated: frozenset[int]) -> None:
        """Nothing clears the gradient of a weight without an optimizer after a skipped step."""
        stale = [
            weight.value
            for weight in self.weights
            if id(weight.tensor) not in updated and not is_finite_summary(weight.value.grad_stats)
        ]
        for value in stale:
            value.grad_tensor = None
        if stale:
            self.graph.notes.append(OVERFLOW_NOTE)

    def weights_were_written(self) -> bool:
        """Costs nothing, but misses writes through `.data`."""
        with unobserved():
            return self._versions != [version_of(weight.tensor) for weight in self.weights]

    def weights_have_changed(self) -> bool:
        with unobserved():
            return not all(same_bits(local_part(w.tensor).detach(), w.before) for w in self.weights)

    def measure_updates(self) -> None:
        norms = update_norms([(weight.tensor, weight.before) for weight in self.weights])
        for (_, value, before), norm in zip(self.weights, norms, strict=True):
            stats = value.stats if value.shape == before.shape else LIBRARY.summarize(before)
            if stats and stats.norm:
                facts.UPDATE_RATIO.set(value, norm / stats.norm)

    def _note_losses(self) -> None:
        scalars = [root for root in self._roots if set(root.shape or ()) <= {1}]
        if scalars:
            losses = Losses(tuple(map(_unscaled, scalars)), self.has_scaled_loss())
            facts.LOSSES.set(self.graph, losses)

    def _end_at_nonfinite_loss(self) -> None:
        """A loop may give up at such a loss, before any backward pass says which value it is."""
        if all(self._modes.values()) and (loss := self._nonfinite_loss()) is not None:
            self._roots = [loss]
            self.state.session.add_loss(loss)

    def _nonfinite_loss(self) -> Value | None:
        """The latest scalar that is not finite and depends on a weight."""
        ids, self._next_unread = (
            range(self._next_unread, self.graph.editor.next_id),
            self.graph.editor.next_id,
        )
        for node in filter(None, map(self.graph.editor.by_id.get, ids)):
            if node.kind == "parameter" or any(v.producer in self._trained for v in node.inputs):
                self._trained.add(node)
                if node.kind == "op" and node.output.shape == () and not is_finite(node.output):
                    self._loss = node.output
        return self._loss

    def _after_module(self, module: torch.nn.Module, _: Any, result: Any) -> None:
        if module not in self._modes or self.is_inside_model or self.is_complete:
            return
        with self._shield("record", self.step):
            with unobserved():
                nodes = [t.grad_fn for t in tensors_returned(result) if t.grad_fn is not None]
            mark = _Mark()
            for node in nodes:
                node.metadata[_Mark] = mark
            if nodes:
                self._results.append(weakref.ref(mark))

    def take_gradients(self) -> None:
        """Complete the step, if a backward pass has reached the model."""
        state = self.state
        with self._shield("record", self.step), unobserved():
            if self._sharded_model is not None and self._take_shards(self._sharded_model):
                return
            leaves = self._with_gradients(self._model_weights)
            # The pass may have been another model's, as a discriminator's is.
            ops = (n for call in state.session.scopes.calls for n in call.members if n.kind == "op")
            if not leaves or not any(value.grad_tensor for op in ops for value in op.outputs):
                return
            state.keeper.settle_weights()
            state.gradients.take_from_leaves()
            self._complete(leaves)
            self.has_finite_gradients = all_finite(leaf.tensor.grad for leaf in leaves)

    def take_before_update(self, keys: Iterable[int]) -> None:
        """For weights that an optimizer is about to write in the middle of the backward pass."""
        state = self.state
        with unobserved():
            leaves = self._with_gradients(keys)
            for leaf in leaves:
                state.keeper.expose(leaf.tensor.grad, foreign=False)
                for value in leaf.values:
                    state.gradients.assign(value, leaf.tensor.grad)
            if leaves:
                state.update_unseen([leaf.tensor for leaf in leaves])
                self._complete(leaves)

    def _take_shards(self, model: Any) -> bool:
        """The weights that ran were gathered, but the optimizer updates this rank's shards."""
        named = dict(model.named_parameters())
        leaves = [
            dataclasses.replace(leaf, tensor=named[name])
            for leaf in self.state.gradients.leaves.values()
            if (name := leaf.values[0].producer.name) in named and leaf.values[0].grad_tensor
        ]
        if leaves and not self.is_complete:
            self.graph.notes.append(SHARDS_NOTE)
        if leaves:
            self._complete(leaves)
            self.has_finite_gradients = all_finite(leaf.tensor.grad for leaf in leaves)
        return bool(leaves)

    def _with_gradients(self, keys: Iterable[int]) -> list[Leaf]:
        leaves = map(self.state.gradients.leaves.get, keys)
        return [leaf for leaf in leaves if leaf is not None and leaf.tensor.grad is not None]

    def _complete(self, leaves: list[Leaf]) -> None:
        self.state.paused = True
        self._roots = list(self.state.passes.roots)
        for leaf in leaves:
            tensor = leaf.tensor
            if id(tensor) not in self._taken and has_numbers(local_part(tensor)):
                before = _as_it_ran(tensor, leaf.values[-1])
                self.weights.append(Weight(tensor, leaf.values[0], before))
                self._versions.append(version_of(tensor))
                self._taken.add(id(tensor))


def is_finite(value: Value) -> bool:
    return is_finite_summary(value.stats)


def is_finite_summary(stats: Stats | None) -> bool:
    return stats is None or not (stats.nan or stats.inf)


def _is_scaling(node: Node) -> bool:
    """A `GradScaler` multiplies by a tensor, and a hand-written scaler by a large number."""
    if node.op != "mul":
        return False
    numbers = [factor for factor in node.attrs.values() if isinstance(factor, int | float)]
    return any(factor >= SMALLEST_LOSS_SCALE for factor in numbers) or any(
        factor.shape == () and factor.grad_tensor is None for factor in node.inputs
    )


def _unscaled(root: Value) -> Value:
    """A scale that doubles or halves would look like a jump of the loss."""
    trained = [factor for factor in root.producer.inputs if factor.grad_tensor is not None]
    return trained[0] if _is_scaling(root.producer) and len(trained) == 1 else root


def _as_it_ran(weight: torch.Tensor, value: Value) -> Any:
    kept = whole_array(value.tensor)
    is_same = kept is not None and kept.shape == local_part(weight).shape
    return kept if is_same else LIBRARY.snapshot(weight)
