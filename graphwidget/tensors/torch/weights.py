"""Weights that are read from the user's model rather than copied."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, cast

import torch
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index, preview_index
from graphwidget.tensors.stats import Stats
from graphwidget.tensors.tensor import State, Tensor
from graphwidget.tensors.torch.arrays import is_reduced_on_device
from graphwidget.tensors.torch.compat import unobserved, version_of
from graphwidget.tensors.torch.tensors import (
    DeviceSummary,
    copy_of,
    read_copy,
    same_bits,
    summary_of,
)
from graphwidget.tensors.torch.transfers import HostCopy, all_to_host, in_memory_order, to_host

FINGERPRINT_SAMPLES = 256
# The fingerprints of that many weights take a few MiB of the device.
_SENT_TOGETHER = 128


class LiveTensor(Tensor):
    """A weight that is read from the model, for as long as its fingerprint is the same.

    `_version` alone would miss fused optimizers and writes through `.data`. A copy or a summary
    counts only if a sample taken right after it matches, which is checked when it is first used.
    """

    def __init__(self, description: Description, weight: torch.Tensor) -> None:
        super().__init__(description)
        self._weight: Any = weight.detach()
        self._version = version_of(weight)
        self._fingerprint = to_host(_sample(self._weight))
        self._summary: Tensor | None = None
        self._copy: Tensor | None = None
        self.unchecked: list[tuple[Tensor, HostCopy]] = []
        self.is_vouched_for = False
        self._is_unreadable = False

    def settle(self, *, copy: bool) -> None:
        """Let go of the weight, which is about to change, keeping a copy or a summary."""
        try:
            weight = self.weight_by_version()
            if weight is not None and (copy or self._summary is None):
                taken = (copy_of if copy else summary_of)(self.description, weight)
                self.unchecked.append((taken, to_host(_sample(weight))))
        finally:
            self._weight = None

    def copy_size(self) -> int:
        return 0 if self._weight is None else int(self._weight.nbytes)

    @property
    def copy(self) -> Tensor | None:
        self.check()
        return self._copy

    @property
    def state(self) -> State:
        if self.copy is not None:
            return "kept"
        if self._unchanged_weight() is not None:
            return "live"
        if self._is_unreadable:
            return "absent" if self._summary is None else "dropped"
        return "changed"

    @property
    def deferred(self) -> bool:
        return self._summary is None and self._weight is not None

    @property
    def stats(self) -> Stats | None:
        if self.deferred and not self.unchecked:
            with unobserved(), suppress(RuntimeError):  # The device is full, or has failed.
                if (weight := self.weight_by_version()) is not None:
                    summary = summary_of(self.description, weight)
                    self.unchecked.append((summary, to_host(_sample(weight))))
        taken = self.copy or self._summary
        return None if taken is None else taken.stats

    @property
    def preview(self) -> NDArray[Any] | None:
        if (taken := self.copy or self._summary) is not None:
            return taken.preview
        return self.read(preview_index(cast("tuple[int, ...]", self.description.shape)))

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        if self.copy is not None:
            return self.copy.read(index)
        weight = self._unchanged_weight()
        if weight is None:
            return None
        array = read_copy(weight, index)
        # Training may have gone on in another thread meanwhile.
        return None if self._unchanged_weight() is None else array

    @classmethod
    @contextmanager
    def batch(cls, tensors: list["LiveTensor"], summarize: bool) -> Iterator[None]:
        samples: list[tuple[LiveTensor, HostCopy]] = []
        try:
            # Whatever a full or failed device leaves out is asked for one by one.
            with unobserved(), suppress(RuntimeError):
                weights = ((live, live.weight_by_version()) for live in tensors)
                remote = ((live, w) for live, w in weights if w is not None and not w.is_cpu)
                while group := list(islice(remote, _SENT_TOGETHER)):
                    samples += cls._send(group, summarize)
            for live, sample in samples:
                live.check()
                live.is_vouched_for = live.matches(sample)
            yield
        finally:
            for live, _ in samples:
                live.is_vouched_for = False

    @staticmethod
    def _send(
        weights: list[tuple["LiveTensor", Any]], summarize: bool
    ) -> Iterator[tuple["LiveTensor", HostCopy]]:
        parts = []
        for live, weight in weights:
            wanted = summarize and live.deferred and is_reduced_on_device(weight)
            parts.append([*(DeviceSummary.parts_of(weight) if wanted else ()), _sample(weight)])
        copies = iter(all_to_host([part for own in parts for part in own]))
        for (live, _), own in zip(weights, parts, strict=True):
            *summary, sample = islice(copies, len(own))
            if summary:
                live.unchecked.append((DeviceSummary(live.description, summary), sample))
            yield live, sample

    def check(self) -> None:
        while self.unchecked:
            taken, sample = self.unchecked.pop()
            if self.matches(sample):
                if taken.state == "kept":
                    self._copy = taken
                else:
                    self._summary = taken

    def matches(self, sample: HostCopy) -> bool:
        """Lets go of a weight that does not."""
        with unobserved():
            now, before = sample.wait(), self._fingerprint.wait()
            self._is_unreadable = now is None or before is None
            matches = not self._is_unreadable and same_bits(now, before)
        if not matches:
            self._weight = None
        return matches

    def weight_by_version(self) -> Any:
        """The checks that need no element. Call it where `unobserved` holds."""
        weight = self._weight
        # FSDP frees weights by resizing them.
        if weight is not None and not (
            version_of(weight) == self._version and weight.untyped_storage().nbytes()
        ):
            weight = self._weight = None
        return weight

    def _unchanged_weight(self) -> Any:
        with unobserved():
            weight = self.weight_by_version()
            if weight is None or self.is_vouched_for:
                return weight
            try:
                sample = to_host(_sample(weight))
            except RuntimeError:  # The device is full, or has failed.
                self._is_unreadable = True
                return None
        return weight if self.matches(sample) else None

    def __getstate__(self) -> dict[str, Any]:
        copy = self.copy
        if copy is None and (weight := self._unchanged_weight()) is not None:
            with unobserved():
                copy = copy_of(self.description, weight)
        return {**vars(self), "_weight": None, "_copy": copy}


def _sample(weight: torch.Tensor) -> Any:
    """A slanted line through every row, since an embedding may change in one row alone."""
    ordered = in_memory_order(weight)
    if not ordered.is_contiguous():
        steps = [max(1, size // math.isqrt(FINGERPRINT_SAMPLES)) for size in weight.shape]
        return weight[tuple(slice(None, None, step) for step in steps)]
    size = ordered.numel()
    step = size // FINGERPRINT_SAMPLES | 1
    if ordered.dim() > 1:
        step = min(step, max(size // len(ordered) - 1, 31))
    return ordered.view(-1)[::step]
