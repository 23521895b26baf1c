"""Decides how each tensor's numbers are kept, and saves them from later writes.

On the CPU, copying every activation would cost about as much as computing it. So the graph shares
an activation's memory, and takes a copy only before a write, or if the user still holds it at the
end. A small one is cheaper to copy than to track. An accelerator's memory is scarce, so there each
result is sent to the host at once.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from graphwidget.capture.core.budget import Budget, Offer
from graphwidget.capture.core.failures import message_of
from graphwidget.capture.core.identity import ById
from graphwidget.capture.core.write_log import WriteLog
from graphwidget.capture.frameworks.torch.compat import storage_use_count
from graphwidget.capture.frameworks.torch.regions import Region
from graphwidget.model import Value
from graphwidget.tensors import Description, KeptTensor, Tensor
from graphwidget.tensors.torch import small
from graphwidget.tensors.torch.arrays import (
    copy_size,
    describe,
    has_numbers,
    local_part,
    materialized,
    storage_of,
)
from graphwidget.tensors.torch.compat import version_of
from graphwidget.tensors.torch.tensors import (
    CopiedTensor,
    SharedTensor,
    copy_of,
    summary_of,
    whole_array,
)
from graphwidget.tensors.torch.transfers import HostCopy, in_memory_order, to_host
from graphwidget.tensors.torch.weights import LiveTensor

SMALL_WEIGHT_BYTES = 64 << 10
# Lets a small model keep all of its weights.
WEIGHT_ALLOWANCE_BYTES = 4 << 20
# Of the budget, for weights that exist only while their layer runs and so cannot be read live.
TRANSIENT_WEIGHT_SHARE = 0.25
# Of a large storage on the CPU. A small one is its own witness.
WITNESS_BYTES = 1 << 10
# Running out of memory and a failed device are among these.
_COPY_ERRORS = (RuntimeError, MemoryError)


class Mirror(NamedTuple):
    """The host's copy of a whole storage, which serves the views of it too."""

    copy: HostCopy
    version: int


class Memory:
    """What a recording knows of one storage."""

    weight = False
    # It is gathered or loaded for a layer's call, and freed afterwards.
    transient = False
    mirror: Mirror | None = None
    # The latest copy of a small storage, which serves the views of it too.
    snapshot = b""
    # Its first bytes when last seen. A C++ extension writes with no call and no new version.
    witness = b""
    # The values that it held when such a write came to light.
    overwritten: frozenset[Value] = frozenset()
    # The number of the last write that made no node, such as an optimizer's.
    last_update = 0

    def __init__(self, storage: Any, foreign: bool) -> None:
        self.reference: Callable[[], Any] = weakref.ref(storage)
        self.token = object()
        # It existed before the recording.
        self.foreign = foreign
        # Code that no recorder sees can write to it. What cannot be resized is NumPy's.
        self.exposed = not (foreign or storage.resizable())
        self.sharers: list[SharedTensor] = []
        self.live: list[LiveTensor] = []
        self.values: list[Value] = []
        self.writes = WriteLog()

    def notice_writes(self) -> None:
        """What has been written unseen counts as exposed, and no longer holds its sharers."""
        size = len(self.witness)
        storage = self.reference() if size else None
        if storage is None or storage.nbytes() < size:
            return
        if small.bytes_at(storage.data_ptr(), size) != self.witness:
            self.exposed, self.witness, self.overwritten = True, b"", frozenset(self.values)
            while self.sharers:
                self.sharers.pop().give_up()


class Keeper:
    """Every method expects `unobserved` to hold."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._weight_allowance = WEIGHT_ALLOWANCE_BYTES
        self._transient_allowance = int(budget.total * TRANSIENT_WEIGHT_SHARE)
        self._memories: ById[Memory] = ById()
        # A collective may still be filling its result, which only sharing would show.
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._small_bytes = 0 if is_distributed else small.MAX_BYTES
        self._witness_bytes = 0 if is_distributed else WITNESS_BYTES
        # Why some numbers could not be kept.
        self.failure: str | None = None
        # The accelerators that have made a value since they were last waited for.
        self.devices: set[Any] = set()

    def memory_of(self, tensor: torch.Tensor, foreign: bool = True) -> Memory | None:
        """`foreign` says what memory that is new to the recording would be."""
        storage = storage_of(tensor)
        if storage is None:
            return None
        memory = self._memories.get(id(storage))
        if memory is None or memory.reference() is not storage:
            return self._memories.add(storage, Memory(storage, foreign))
        return memory

    def memory_around(self, tensor: torch.Tensor) -> Memory | None:
        """Another storage that has the bytes of `tensor`, as after a trip through DLPack."""
        own, address = tensor.untyped_storage(), tensor.data_ptr()
        for memory in reversed(self._memories.values()):
            other = memory.reference()
            if other is None or other is own or not memory.values or other.device != own.device:
                continue
            if 0 <= address - other.data_ptr() < other.nbytes():
                return memory
        return None

    def keep(self, tensor: torch.Tensor, memory: Memory | None) -> Tensor:
        if memory is not None and (copy := self._copy_small(tensor, memory)) is not None:
            return copy
        local = local_part(tensor)
        description = describe(tensor, None if memory is None or local.is_meta else memory.token)
        if description.storage is None:
            if not has_numbers(local):
                return Tensor(description)
            local = materialized(local)
        if not local.is_cpu:
            self.devices.add(local.device)
        elif memory is not None and type(tensor) is torch.Tensor and description.address:
            self._take_witness(memory)
        if self._budget.makes_offers:
            return _TensorOffer(description, tensor, self, memory)
        return self.keep_now(description, local, memory)

    def keep_now(
        self, description: Description, local: torch.Tensor, memory: Memory | None
    ) -> Tensor:
        try:
            whole = self._keep_whole(description, local, memory)
        except _COPY_ERRORS as error:
            whole, self.failure = None, self.failure or message_of(error)
        return self._summarize(description, local) if whole is None else whole

    def keep_sum(self, earlier: Tensor, addend: Any) -> Tensor | None:
        """A kept gradient plus a further part. None if the earlier part is not whole."""
        array, local = whole_array(earlier), materialized(local_part(addend)).detach()
        if array is None:
            return None
        if local.is_cpu:
            self.discard(earlier)
            total = array + local
            return self.keep(total, self.memory_of(total, False))
        try:
            description = earlier.description._replace(address=None, storage=None)
            return CopiedTensor(description, [HostCopy(array), to_host(local)])
        except _COPY_ERRORS as error:
            self.failure = self.failure or message_of(error)
            return None

    def summarize_sum(self, a: Any, b: Any) -> Tensor:
        """Without a sum of their size on the device."""
        return self._summarize(describe(a), a, b)

    def discard(self, tensor: Tensor) -> None:
        """Give back the bytes of a copy that the graph no longer shows."""
        if isinstance(tensor, KeptTensor):
            self._budget.remaining += copy_size(tensor.array)
        elif isinstance(tensor, CopiedTensor):
            self._budget.remaining += tensor.own_bytes

    def secure(self, memory: Memory) -> None:
        """Call before `memory` is written."""
        memory.notice_writes()
        memory.mirror, memory.witness = None, b""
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
            try:
                live.settle(copy=self._budget.take(live.copy_size()))
            except _COPY_ERRORS as error:
                self.failure = self.failure or message_of(error)

    def expose(self, tensor: torch.Tensor, *, foreign: bool) -> None:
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
        for memory in self._memories.values():
            if memory.sharers:
                memory.notice_writes()
            storage = memory.reference() if memory.sharers else None
            # Each sharer counts once, as does the storage's Python object.
            if storage is not None and storage_use_count(storage) > len(memory.sharers) + 1:
                self.secure(memory)
            for shared in memory.sharers:
                shared.in_use = False
        self._memories.clear()

    def _take_witness(self, memory: Memory) -> None:
        # Autograd sums in place. An older witness would disown the result that is kept now.
        memory.notice_writes()
        if not (memory.witness or memory.foreign or memory.exposed or memory.weight):
            storage = memory.reference()
            size = min(storage.nbytes(), self._witness_bytes)
            memory.witness = small.bytes_at(storage.data_ptr(), size)

    def _copy_small(self, tensor: torch.Tensor, memory: Memory) -> Tensor | None:
        """None unless it is an ordinary small result on the CPU, and the budget has room."""
        storage = memory.reference()
        size = storage.nbytes()
        if not 0 < size <= self._small_bytes or self._budget.makes_offers:
            return None
        if memory.foreign or memory.exposed or memory.weight or memory.sharers:
            return None
        if type(tensor) is not torch.Tensor or not tensor.is_cpu or tensor.is_neg():
            return None
        layout, address = small.layout_of(tensor), storage.data_ptr()
        if layout is None or not address:
            return None
        snapshot = small.bytes_at(address, size)
        if snapshot != memory.snapshot:
            if _is_part_of_buffer(tensor, memory, size) or not self._budget.take(size):
                return None
            memory.snapshot = snapshot
        memory.witness = memory.snapshot
        address += layout.offset
        description = Description(layout.shape, layout.dtype_name, "cpu", address, memory.token)
        return small.SmallTensor(description, memory.snapshot, layout)

    def _keep_whole(
        self, description: Description, tensor: torch.Tensor, memory: Memory | None
    ) -> Tensor | None:
        """None if the budget has no room."""
        if memory is None:
            return self._copy(description, tensor, copy_size(tensor))
        if memory.weight:
            if self._copies_weight(tensor.nbytes, memory):
                return self._copy(description, tensor, tensor.nbytes)
            if memory.transient:
                return None
            memory.live.append(LiveTensor(description, tensor))
            return memory.live[-1]
        if not (memory.foreign or memory.exposed or tensor.is_conj() or tensor.is_neg()):
            share = self._share if tensor.is_cpu else self._share_mirror
            if (shared := share(description, tensor, memory)) is not None:
                return shared
        return self._copy(description, tensor, tensor.nbytes)

    def _share(
        self, description: Description, tensor: torch.Tensor, memory: Memory
    ) -> Tensor | None:
        if not memory.sharers:
            size = tensor.untyped_storage().nbytes()
            if _is_part_of_buffer(tensor, memory, size) or not self._budget.take(size):
                return None
        first = memory.sharers[0] if memory.sharers else None
        memory.sharers.append(SharedTensor(description, tensor, first))
        return memory.sharers[-1]

    def _share_mirror(
        self, description: Description, tensor: torch.Tensor, memory: Memory
    ) -> Tensor | None:
        if memory.mirror is not None and memory.mirror.version == version_of(tensor):
            whole = memory.mirror.copy
            view = Region.of(tensor).within(whole.target.untyped_storage())
            return CopiedTensor(description, [HostCopy(view, whole.receipt)])
        size = tensor.untyped_storage().nbytes()
        is_whole = tensor.nbytes == size and in_memory_order(tensor).is_contiguous()
        if not (is_whole and self._budget.take(size)):
            return None
        memory.mirror = Mirror(to_host(tensor), version_of(tensor))
        return CopiedTensor(description, [memory.mirror.copy])

    def _copy(self, description: Description, tensor: torch.Tensor, size: int) -> Tensor | None:
        if not self._budget.take(size):
            return None
        copy = copy_of(description, tensor)
        if isinstance(copy, CopiedTensor):
            copy.own_bytes = size
        return copy

    def _summarize(self, description: Description, *terms: Any) -> Tensor:
        try:
            return summary_of(description, *terms)
        except _COPY_ERRORS as error:
            self.failure = self.failure or message_of(error)
            return Tensor(description)

    def _copies_weight(self, size: int, memory: Memory) -> bool:
        if size > self._budget.remaining:
            return False
        if size <= SMALL_WEIGHT_BYTES:
            return True
        if size <= self._weight_allowance:
            self._weight_allowance -= size
            return True
        if memory.transient and size <= self._transient_allowance:
            self._transient_allowance -= size
            return True
        return False


class _TensorOffer(Offer):
    def __init__(
        self, description: Description, tensor: torch.Tensor, keeper: Keeper, memory: Memory | None
    ) -> None:
        super().__init__(description, tensor)
        self._keeper, self._memory, self._version = keeper, memory, version_of(tensor)

    def prices(self) -> list[int]:
        memory, local = self._memory, self._local()
        if local is None:
            return []
        if memory is None or memory.foreign or memory.exposed:
            is_live = memory is not None and memory.weight and not memory.transient
            return [0 if is_live else copy_size(local)]
        if memory.sharers or memory.mirror:
            return [0]
        return [local.untyped_storage().nbytes(), local.nbytes]

    def take(self) -> Tensor | None:
        local = self._local()
        return (
            None if local is None else self._keeper.keep_now(self.description, local, self._memory)
        )

    def give_up(self, kept: Tensor) -> Tensor:
        memory = self._memory
        if memory is not None:
            memory.mirror = None
            memory.sharers = [shared for shared in memory.sharers if shared is not kept]
            if memory.weight and not memory.transient and (weight := self._local()) is not None:
                memory.live.append(LiveTensor(self.description, weight))
                return memory.live[-1]
        array = whole_array(kept)
        return kept if array is None else summary_of(self.description, array)

    def _local(self) -> Any:
        tensor = self.source()
        if tensor is None or version_of(tensor) != self._version:
            return None
        local = local_part(tensor)
        return materialized(local) if self.description.storage is None else local


def _is_part_of_buffer(tensor: torch.Tensor, memory: Memory, size: int) -> bool:
    """A buffer that is filled row by row would be copied whole for each write."""
    return memory.writes.count > 0 and 2 * tensor.nbytes < size


def _copy_of(storage: Any) -> Any:
    whole = Region((storage.nbytes(),), (1,), 0, torch.uint8)
    return whole.within(storage).clone().untyped_storage()
