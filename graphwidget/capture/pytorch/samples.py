"""One training step, from its first module call to the update of its weights."""

import math
import weakref
from contextlib import ExitStack
from itertools import filterfalse
from typing import Any, NamedTuple

import torch
from torch.nn.modules.module import register_module_forward_hook

from graphwidget.capture.pytorch.functions import tensors_returned
from graphwidget.capture.pytorch.modules import uncompiled
from graphwidget.capture.pytorch.recorder import Recorder
from graphwidget.capture.pytorch.settings import usual_fast_paths
from graphwidget.model import Graph, Value
from graphwidget.tensors.torch_arrays import LIBRARY, has_numbers, local_part, unobserved
from graphwidget.tensors.torch_tensors import same_bits, whole_array


class Weight(NamedTuple):
    tensor: Any
    value: Value
    before: Any


class _Mark:
    """Lives as long as the autograd node that it is put on."""


class Sample:
    """Records from its creation until `close`."""

    def __init__(self, step: int, model: Any, module: Any, max_bytes: int) -> None:
        self.step = step
        self.graph = Graph(type(uncompiled(model)).__name__)
        self.weights: list[Weight] = []
        self.was_updated = False
        self._roots: list[Value] = []
        self._model_weights = {id(weight) for weight in model.parameters()}
        self._modes = {module: module.training}
        self._results: list[weakref.ref[_Mark]] = []
        self._stack = ExitStack()
        self.recorder = Recorder(self.graph, model, max_bytes, None)
        self.recorder.backward.listens_to_leaves = False
        self.recorder.progress = None  # It would leave a line in the notebook for every step.
        self.recorder.after_backward = self.take_gradients
        with ExitStack() as stack:
            stack.enter_context(usual_fast_paths())
            stack.enter_context(self.recorder.running())
            stack.enter_context(register_module_forward_hook(self._after_module))
            self._stack = stack.pop_all()

    @property
    def is_complete(self) -> bool:
        """Whether a backward pass has reached the model."""
        return bool(self.weights)

    @property
    def is_inside_model(self) -> bool:
        return not self.is_complete and self.recorder.modules.current.module is not None

    def is_abandoned(self, module: Any) -> bool:
        """Whether what ran so far was an evaluation, as far as the next call can tell."""
        switched = self._modes.setdefault(module, module.training) != module.training
        return switched or any(mark() is None for mark in self._results)

    def close(self, error: BaseException | None = None) -> None:
        with unobserved():
            self.recorder.keeper.settle_weights()
        if not self.is_complete:
            self._find_nonfinite_loss()
        if error is None:
            self._stack.close()
        else:
            self._stack.__exit__(type(error), error, error.__traceback__)

    def has_finite_loss(self) -> bool:
        return all(map(_is_finite, self._roots))

    def weights_have_changed(self) -> bool:
        with unobserved():
            return not all(same_bits(local_part(w.tensor).detach(), w.before) for w in self.weights)

    def measure_updates(self) -> None:
        for tensor, value, before in self.weights:
            with unobserved():
                wide = torch.promote_types(before.dtype, torch.float32)
                step = LIBRARY.summarize(local_part(tensor).detach().to(wide) - before.to(wide))
            size = value.stats.norm if value.stats else None
            if step is not None and size:
                value._update_ratio = math.nan if step.nan or step.inf else (step.norm or 0) / size

    def _find_nonfinite_loss(self) -> None:
        """A loop may give up at such a loss, before any backward pass says which value it is."""
        if not all(self._modes.values()):
            return
        ops = (node for node in reversed(self.graph.nodes) if node.kind == "op")
        scalars = (op.output for op in ops if op.output.shape == () and op._inputs)
        if (loss := next(filterfalse(_is_finite, scalars), None)) is not None:
            self._roots = [loss]
            self.recorder.endings.add_root(loss)

    def _after_module(self, module: Any, _: Any, result: Any) -> None:
        if module in self._modes and not self.is_inside_model and not self.is_complete:
            with unobserved():
                nodes = [t.grad_fn for t in tensors_returned(result) if t.grad_fn is not None]
            mark = _Mark()
            for node in nodes:
                node.metadata[_Mark] = mark
            if nodes:
                self._results.append(weakref.ref(mark))

    def take_gradients(self) -> None:
        """Complete the step, if a backward pass has reached the model."""
        recorder = self.recorder
        with unobserved():
            leaves = [
                leaf
                for leaf in recorder.gradients.leaves.values()
                if id(leaf.tensor) in self._model_weights and leaf.tensor.grad is not None
            ]
            # The pass may have been another model's, as a discriminator's is.
            ops = (n for call in recorder.modules.calls for n in call.members if n.kind == "op")
            if not leaves or not any(value._grad_tensor for op in ops for value in op.outputs):
                return
            recorder.paused = True
            recorder.keeper.settle_weights()
            recorder.gradients.take_from_leaves()
            self._roots = list(recorder.backward.roots)
            if not self.weights:
                self.weights = [
                    Weight(leaf.tensor, leaf.values[0], _as_it_ran(leaf.tensor, leaf.values[-1]))
                    for leaf in leaves
                    if has_numbers(local_part(leaf.tensor))
                ]


def _is_finite(value: Value) -> bool:
    stats = value.stats
    return stats is None or not (stats.nan or stats.inf)


def _as_it_ran(weight: Any, value: Value) -> Any:
    kept = whole_array(value._tensor)
    return LIBRARY.snapshot(weight) if kept is None else kept
