"""Who holds which bytes of the budget, so that a value of a better rank can take them."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from graphwidget.capture.core.budget import Budget, Offer
from graphwidget.model import Value
from graphwidget.tensors import Tensor


class Rank(IntEnum):
    ASKED_FOR = 0
    INPUT_OR_OUTPUT = 1
    REST = 2


class Place(NamedTuple):
    value: Value
    field: str
    """`tensor` or `grad_tensor`."""

    def get(self) -> Tensor | None:
        tensor: Tensor | None = getattr(self.value, self.field)
        return tensor

    def set(self, tensor: Tensor) -> None:
        setattr(self.value, self.field, tensor)


@dataclass(eq=False, slots=True)
class _Holding:
    """One charge to the budget, and the tensors that share it, as views of a storage do."""

    size: int
    rank: Rank
    members: list[tuple[Place, Tensor, Offer]] = field(default_factory=list)


class Ledger:
    """Within a rank, first come is first kept."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._offers: dict[Place, Offer] = {}
        self._of_place: dict[Place, _Holding] = {}
        self._of_storage: dict[object, _Holding] = {}
        self._by_rank: dict[Rank, dict[_Holding, None]] = {rank: {} for rank in Rank}
        self._sizes = dict.fromkeys(Rank, 0)

    def settle(self, place: Place, rank: Rank) -> None:
        """Keep or summarize the offer in `place`, if it holds one."""
        if isinstance(offer := place.get(), Offer):
            self._of_place.pop(place, None)
            self._offers[place] = offer
            self._take(place, offer, rank)
            offer.loosen()

    def promote(self, place: Place, rank: Rank) -> None:
        """A value turns out to matter. If it was dropped, its array may still be there."""
        tensor = place.get()
        if (holding := self._of_place.get(place)) is not None:
            self._file(holding, min(rank, holding.rank))
        elif tensor is not None and tensor.is_summary and place in self._offers:
            self._take(place, self._offers[place], rank)

    def _take(self, place: Place, offer: Offer, rank: Rank) -> None:
        worse = [other for other in reversed(Rank) if other > rank]
        within_reach = self._budget.remaining + sum(self._sizes[other] for other in worse)
        needed = next((size for size in offer.prices() if size <= within_reach), None)
        if needed is None and place.get() is not offer:
            return
        for other in worse:
            while self._by_rank[other] and self._budget.remaining < (needed or 0):
                self._evict(next(reversed(self._by_rank[other])))
        before = self._budget.remaining
        if (tensor := offer.take()) is None:
            return
        place.set(tensor)
        storage, size = tensor.description.storage, before - self._budget.remaining
        holding = _Holding(size, rank) if size else self._of_storage.get(storage)
        if holding is not None and not tensor.is_summary:
            holding.members.append((place, tensor, offer))
            self._of_place[place] = holding
            if storage is not None:
                self._of_storage[storage] = holding
            self._file(holding, min(rank, holding.rank))

    def _file(self, holding: _Holding, rank: Rank) -> None:
        if rank == holding.rank and holding in self._by_rank[rank]:
            return
        self._unfile(holding)
        holding.rank = rank
        self._by_rank[rank][holding] = None
        self._sizes[rank] += holding.size

    def _unfile(self, holding: _Holding) -> None:
        if holding in self._by_rank[holding.rank]:
            del self._by_rank[holding.rank][holding]
            self._sizes[holding.rank] -= holding.size

    def _evict(self, holding: _Holding) -> None:
        self._unfile(holding)
        # A gradient may have been replaced since, and its bytes given back.
        members = [member for member in holding.members if member[0].get() is member[1]]
        for place, tensor, offer in members:
            place.set(offer.give_up(tensor))
            self._of_place.pop(place, None)
            if self._of_storage.get(tensor.description.storage) is holding:
                del self._of_storage[tensor.description.storage]
        holding.members.clear()
        if members:
            self._budget.remaining += holding.size
