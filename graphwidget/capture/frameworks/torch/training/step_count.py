"""Which step a training loop is in."""

import weakref
from typing import Any

import torch

from graphwidget.capture.frameworks.torch.optimizer_search import weights_of


class StepCount:
    """Optimizers that divide the weights between them make one step together."""

    def __init__(self, model: Any) -> None:
        self.next = 0
        # The ids of the weights that the latest step has updated so far.
        self.updated: frozenset[int] = frozenset()
        self.weights: dict[int, Any] = {}
        self._model = model
        self._updated_before: frozenset[int] = frozenset()
        self._shares: weakref.WeakKeyDictionary[Any, tuple[int, frozenset[int]]]
        self._shares = weakref.WeakKeyDictionary()

    def refresh(self) -> None:
        """Take in the weights that were added or replaced, as sharding and lazy modules do."""
        weights = {id(weight): weight for weight in self._model.parameters()}
        if weights.keys() != self.weights.keys():
            self.weights = weights
            self._shares.clear()

    def share_of(self, optimizer: torch.optim.Optimizer) -> frozenset[int]:
        """The ids of the model's weights that an optimizer updates."""
        size = sum(len(group["params"]) for group in optimizer.param_groups)
        if self._shares.get(optimizer, (None,))[0] != size:
            own = frozenset(map(id, weights_of(optimizer)))
            if not own <= self.weights.keys():
                self.refresh()
            self._shares[optimizer] = (size, own.intersection(self.weights))
        return self._shares[optimizer][1]

    def is_step_complete(self) -> bool:
        """Whether all has been updated that the step before updated."""
        return bool(self._updated_before) and self._updated_before <= self.updated

    def starts_step(self, share: frozenset[int]) -> bool:
        return not (self.updated and self.updated.isdisjoint(share))

    def of_update(self, share: frozenset[int]) -> int:
        return self.next - (not self.starts_step(share))

    def of_backward_pass(self) -> int:
        """A generator's pass may come after the update of its discriminator."""
        return self.next - (self.updated < self._updated_before)

    def count_update(self, share: frozenset[int]) -> None:
        if self.starts_step(share):
            self._updated_before, self.updated = self.updated, share
            self.next += 1
        else:
            self.updated |= share
