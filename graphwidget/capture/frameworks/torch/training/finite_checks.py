"""Tests tensors for NaN and Inf often, and asks their device for the answers seldom."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, Generic, TypeVar

import torch

from graphwidget.capture.frameworks.torch import compat
from graphwidget.tensors.torch.arrays import PLAIN_TYPES, local_part
from graphwidget.tensors.torch.compat import stored_values, unobserved

Label = TypeVar("Label", bound=Hashable)

_NEVER = 1 << 30
_CHECKED_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


class FiniteChecks(Generic[Label]):
    """Remembers the first step at which each labelled tensor was not finite."""

    def __init__(self) -> None:
        self._found: defaultdict[Label, dict[int, int]] = defaultdict(dict)
        # On a device: for a label and the keys of its tensors, the first bad step of each.
        self._queued: dict[tuple[Label, tuple[int, ...], Any], Any] = {}
        self._skipped: Any = None

    def add(
        self, label: Label, step: int, tensors: Iterable[tuple[int, Any]], unless: Any = None
    ) -> None:
        """Check tensors, each given with a key. `unless` is a flag that voids the check."""
        groups: defaultdict[tuple[Any, Any], dict[int, Any]] = defaultdict(dict)
        with unobserved(), torch.no_grad():
            for key, tensor in tensors:
                if (numbers := _real_numbers(tensor)) is None:
                    continue
                if not numbers.is_cpu:
                    groups[numbers.device, numbers.dtype][key] = numbers
                elif not _is_finite_on_host(numbers) and not (unless is not None and unless):
                    self._found[label].setdefault(key, step)
            for (device, _), group in groups.items():
                self._queue((label, tuple(group), device), step, list(group.values()), unless)

    def discount(self, flag: Any) -> None:
        """Take a step back from later checks if `flag`, which is on a device, is set."""
        with unobserved():
            skipped = (flag != 0).reshape(()).int()
            self._skipped = skipped if self._skipped is None else self._skipped + skipped

    def take_discount(self) -> int:
        """The number of steps that were taken back. Waits for the device, if there may be any."""
        skipped, self._skipped = self._skipped, None
        with unobserved():
            return 0 if skipped is None else int(skipped)

    def read(self, *, wait: bool) -> dict[Label, dict[int, int]]:
        """The first bad step by label and key, since the last call. The CPU's need no `wait`."""
        if wait and self._queued:
            self._fetch()
        found, self._found = self._found, defaultdict(dict)
        return found

    def _queue(self, slot: Any, step: int, tensors: list[torch.Tensor], unless: Any) -> None:
        # The largest magnitude cannot overflow.
        finite = compat.largest_magnitudes(tensors).isfinite()
        if unless is not None:
            finite |= unless.to(finite.device, non_blocking=True) != 0
        steps = torch.full(finite.shape, step, dtype=torch.int32, device=finite.device)
        if self._skipped is not None:
            steps -= self._skipped.to(finite.device, non_blocking=True)
        steps.masked_fill_(finite, _NEVER)
        earlier = self._queued.get(slot)
        self._queued[slot] = steps if earlier is None else torch.minimum(earlier, steps)

    def _fetch(self) -> None:
        queued, self._queued = self._queued, {}
        for device in {device for _, _, device in queued}:
            slots = [slot for slot in queued if slot[2] == device]
            with unobserved():
                steps = torch.cat([queued[slot] for slot in slots]).tolist()
            places = [(label, key) for label, keys, _ in slots for key in keys]
            for (label, key), step in zip(places, steps, strict=True):
                if step != _NEVER:
                    self._found[label][key] = min(step, self._found[label].get(key, step))


def all_finite(tensors: Iterable[torch.Tensor]) -> bool:
    """Waits for each device once."""
    checks: FiniteChecks[None] = FiniteChecks()
    checks.add(None, 0, enumerate(tensors))
    return not checks.read(wait=True)


def _real_numbers(tensor: torch.Tensor) -> Any:
    """A dense, real tensor that is finite just if `tensor` is. None if it cannot be checked."""
    if tensor is None:
        return None
    if type(tensor) not in PLAIN_TYPES and type(tensor := local_part(tensor)) not in PLAIN_TYPES:
        return None
    if tensor.is_meta or tensor.is_nested:
        return None
    if tensor.layout is not torch.strided:
        if not tensor.is_sparse:
            return None
        tensor = stored_values(tensor)
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor if tensor.dtype in _CHECKED_DTYPES and tensor.numel() else None


def _is_finite_on_host(tensor: torch.Tensor) -> bool:
    # A sum is the fastest pass over memory, but may overflow.
    return math.isfinite(tensor.sum().item()) or all(map(math.isfinite, tensor.aminmax()))
