"""Decides how each tensor's numbers are kept, and saves them from later writes.

Copying every activation would cost about as much as computing it. So the graph shares an
activation's memory, and takes a copy only before a write, or if the user still holds it at the end.
"""

import weakref
from typing import Any

import torch

from graphwidget.capture.budget import Budget
from graphwidget.capture.pytorch.regions import Region
from graphwidget.model import Value
from graphwidget.tensors import KeptTensor, Tensor
from graphwidget.tensors.torch_arrays import (
    LIBRARY,
    copy_size,
    describe,
    has_numbers,
    local_part,
    storage_of,
)
from graphwidget.tensors.torch_tensors import DroppedTensor, LiveTensor, SharedTensor

SMALL_WEIGHT_BYTES = 64 << 10
# Lets a small model keep all of its weights.
WEIGHT_ALLOWANCE_BYTES = 4 << 20


class Memory:
    """What a recording knows of one storage."""

    __slots__ = (
        "exposed",
        "foreign",
        "live",
        "sharers",
        "values",
        "weight",
        "write_count",
        "writes",
    )

    def __init__(self, *, foreign: bool, exposed: bool) -> None:
        # It existed before the recording.
        self.foreign = foreign
        # Code that no recorder sees can write to it, as NumPy can.
        self.exposed = exposed
        self.weight = False
        self.sharers: list[SharedTensor] = []
        self.live: list[LiveTensor] = []
        self.values: list[Value] = []
        self.write_count = 0
        # The last write to each region, oldest first, with its number.
        self.writes: dict[Region, tuple[int, Value]] = {}


class Keeper:
    """Every method expects `unobserved` to hold."""

    def __init__(self, max_bytes: int) -> None:
        self._budget = Budget(max_bytes)
        self._weight_allowance = WEIGHT_ALLOWANCE_BYTES
        self._memories: weakref.WeakKeyDictionary[Any, Memory] = weakref.WeakKeyDictionary()

    def known_memory(self, tensor: Any) -> Memory | None:
        storage = storage_of(local_part(tensor))
        return None if storage is None else self._memories.get(storage)

    def memory_of(self, tensor: Any, *, foreign: bool) -> Memory | None:
        """`foreign` says what memory that is new to the recording would be."""
        return self._memory(storage_of(local_part(tensor)), foreign)

    def keep(
        self, tensor: Any, *, foreign: bool = False, weight: bool = False
    ) -> tuple[Tensor, Memory | None]:
        local = local_part(tensor)
        storage = storage_of(local)
        description = describe(tensor, storage)
        memory = self._memory(storage, foreign)
        if not has_numbers(local):
            return Tensor(description), memory
        if memory is not None:
            memory.weight |= weight
            if memory.weight and not self._copies_weight(copy_size(local)):
                live = LiveTensor(description, local)
                memory.live.append(live)
                return live, memory
            if not (memory.foreign or memory.exposed or local.is_conj() or local.is_neg()) and (
                memory.sharers or self._budget.take(storage.nbytes())
            ):
                shared = SharedTensor(description, local)
                memory.sharers.append(shared)
                return shared, memory
        if self._budget.take(copy_size(local)):
            return KeptTensor(description, local.detach().clone(), LIBRARY), memory
        return DroppedTensor(description, local), memory

    def discard(self, tensor: Tensor) -> None:
        """Give back the bytes of a copy that the graph no longer shows."""
        if isinstance(tensor, KeptTensor):
            self._budget.remaining += copy_size(tensor._array)

    def secure(self, memory: Memory) -> None:
        """Call before `memory` is written."""
        if memory.sharers:
            sharers = [shared for shared in memory.sharers if shared.is_intact()]
            memory.sharers = []
            if sharers:
                # One copy for all, since views of one storage were paid for once.
                copy = _copy_of(sharers[0].array.untyped_storage())
                for shared in sharers:
                    shared.hold(Region.of(shared.array).within(copy))
        while memory.live:
            live = memory.live.pop()
            live.settle(copy=self._budget.take(live.copy_size()))

    def expose(self, tensor: Any, *, foreign: bool) -> None:
        """Call before code that cannot be watched gets hold of `tensor`."""
        memory = self.memory_of(tensor, foreign=foreign)
        if memory is not None and not memory.weight:
            memory.exposed = True
            self.secure(memory)

    def settle_weights(self) -> None:
        for memory in list(self._memories.values()):
            if memory.live:
                self.secure(memory)

    def finish(self) -> None:
        """Copy whatever the user can still reach, and so write to."""
        for storage, memory in list(self._memories.items()):
            # Each sharer counts once, as does the storage's Python object.
            if memory.sharers and (
                torch._C._storage_Use_Count(storage._cdata) > len(memory.sharers) + 1
            ):
                self.secure(memory)
        self._memories.clear()

    def _memory(self, storage: Any, foreign: bool) -> Memory | None:
        if storage is None:
            return None
        memory = self._memories.get(storage)
        if memory is None:
            # Memory that PyTorch cannot resize is borrowed, as from a NumPy array.
            memory = Memory(foreign=foreign, exposed=not (foreign or storage.resizable()))
            self._memories[storage] = memory
        return memory

    def _copies_weight(self, size: int) -> bool:
        if size > self._budget.remaining:
            return False
        if size > SMALL_WEIGHT_BYTES:
            if size > self._weight_allowance:
                return False
            self._weight_allowance -= size
        return True


def _copy_of(storage: Any) -> Any:
    whole = Region((storage.nbytes(),), (1,), 0, torch.uint8)
    return whole.within(storage).clone().untyped_storage()
