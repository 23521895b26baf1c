"""Decides how each tensor's numbers are kept, and saves them from later writes.

Copying every activation would cost about as much as computing it. So the graph shares an
activation's memory, and takes a copy only before a write, or if the user still holds it at the end.
"""

import weakref
from typing import Any

import torch

from graphwidget.capture.budget import Budget
from graphwidget.capture.pytorch.prefault import Prefaulter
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

    weight = False
    write_count = 0
    # The number of the last write that made no node, such as an optimizer's.
    last_update = 0

    def __init__(self, storage: Any, foreign: bool) -> None:
        self.storage = weakref.ref(storage)
        self.token = object()
        # It existed before the recording.
        self.foreign = foreign
        # Code that no recorder sees can write to it. What cannot be resized is NumPy's.
        self.exposed = not (foreign or storage.resizable())
        self.sharers: list[SharedTensor] = []
        self.live: list[LiveTensor] = []
        self.values: list[Value] = []
        # The last write to each region, oldest first, with its number.
        self.writes: dict[Region, tuple[int, Value]] = {}


class Keeper:
    """Every method expects `unobserved` to hold."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._budget = Budget(max_bytes)
        self._weight_allowance = WEIGHT_ALLOWANCE_BYTES
        self._memories: dict[int, Memory] = {}
        self._prefaulter = Prefaulter()

    @property
    def kept_bytes(self) -> int:
        return self._max_bytes - self._budget.remaining

    def memory_of(self, tensor: Any, foreign: bool = True) -> Memory | None:
        """`foreign` says what memory that is new to the recording would be."""
        storage = storage_of(tensor)
        if storage is None:
            return None
        memory = self._memories.get(id(storage))
        if memory is None or memory.storage() is not storage:
            memory = self._memories[id(storage)] = Memory(storage, foreign)
        return memory

    def keep(self, tensor: Any, memory: Memory | None) -> Tensor:
        local = local_part(tensor)
        if memory is None or local.is_meta:
            description = describe(tensor)
            if not has_numbers(local):
                return Tensor(description)
            size = copy_size(local)
        else:
            description = describe(tensor, memory.token)
            private = not (memory.foreign or memory.exposed or memory.weight)
            if (
                private
                and not (local.is_conj() or local.is_neg())
                and (memory.sharers or self._takes_storage(local))
            ):
                first = memory.sharers[0] if memory.sharers else None
                memory.sharers.append(SharedTensor(description, local, first))
                return memory.sharers[-1]
            size = local.nbytes
            if memory.weight and not self._copies_weight(size):
                memory.live.append(LiveTensor(description, local))
                return memory.live[-1]
        if self._budget.take(size):
            return KeptTensor(description, local.detach().clone(), LIBRARY)
        return DroppedTensor(description, local)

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
                    shared.in_use = False
        while memory.live:
            live = memory.live.pop()
            live.settle(copy=self._budget.take(live.copy_size()))

    def expose(self, tensor: Any, *, foreign: bool) -> None:
        """Call before code that cannot be watched gets hold of `tensor`."""
        memory = self.memory_of(tensor, foreign)
        if memory is not None and not memory.weight:
            memory.exposed = True
            self.secure(memory)

    def settle_weights(self) -> None:
        for memory in self._memories.values():
            if memory.live:
                self.secure(memory)

    def finish(self) -> None:
        """Copy whatever the user can still reach, and so write to."""
        self._prefaulter.close()
        for memory in self._memories.values():
            storage = memory.storage() if memory.sharers else None
            # Each sharer counts once, as does the storage's Python object.
            if storage is not None and (
                torch._C._storage_Use_Count(storage._cdata) > len(memory.sharers) + 1
            ):
                self.secure(memory)
            for shared in memory.sharers:
                shared.in_use = False
        self._memories.clear()

    def _takes_storage(self, tensor: Any) -> bool:
        size = tensor.untyped_storage().nbytes()
        fits = self._budget.take(size)
        if fits and tensor.is_cpu:
            self._prefaulter.note_kept(size, self._budget.remaining)
        return fits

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
