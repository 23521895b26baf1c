"""The tensors of an index. Each one's record is put together and checked when it is first used."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.columns import COUNTS, NONE, Columns, Record
from graphwidget.formats.gw.fields import Fields, damaged
from graphwidget.formats.gw.tensors import read_tensor
from graphwidget.tensors import Description, Index, State, Stats, Tensor


class _Table:
    def __init__(self, forms: list[Record], columns: Columns, archive: Archive) -> None:
        self._forms, self._columns, self._archive = forms, columns, archive

    def stats(self, row: int) -> Stats | None:
        nan, inf, zeros = self._columns.tensors[row, -len(COUNTS) :].tolist()
        if nan == NONE:
            return None
        low, high, mean, std, norm = self._columns.moments[row].tolist()
        return Stats(low, high, mean, std, norm, nan, inf, zeros)

    def tensor(self, row: int) -> Tensor:
        form, address, storage, data, preview = self._columns.tensors[row, :5].tolist()
        record = dict(self._forms[form])
        for field, number in (("address", address), ("storage", storage)):
            if number != NONE:
                record[field] = number
        for field, offset in (("data", data), ("preview", preview)):
            if offset != NONE and isinstance(record.get(field), dict):
                record[field] = {**record[field], "offset": offset}
        return read_tensor(Fields(record, f"tensors[{row}]"), self._archive, self.stats(row))


class _IndexedTensor(Tensor):
    def __init__(self, description: Description, like: Tensor, table: _Table, row: int) -> None:
        """`like` has the same form."""
        self.description, self._like, self._table, self._row = description, like, table, row

    @property
    def is_summary(self) -> bool:  # type: ignore[override]
        return self._like.is_summary

    @property
    def state(self) -> State:
        return self._like.state

    @property
    def text(self) -> str | None:
        return self._like.text

    @property
    def deferred(self) -> bool:
        return self._like.deferred

    @property
    def stats(self) -> Stats | None:
        return self._table.stats(self._row) or self._table.tensor(self._row).stats

    @property
    def preview(self) -> NDArray[Any] | None:
        return self._table.tensor(self._row).preview

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        return self._table.tensor(self._row).read(index)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _itself, (self._table.tensor(self._row),)

    def __deepcopy__(self, _: Any) -> Tensor:
        return self


def read_tensors(forms: list[Record], columns: Columns, archive: Archive) -> list[Tensor]:
    if not np.isfinite(columns.moments).all() or len(columns.moments) != len(columns.tensors):
        raise damaged("its index has wrong statistics")
    table, file = _Table(forms, columns, archive), archive.identity
    tensors: list[Tensor] = []
    firsts: dict[int, Tensor] = {}
    for row, (form, address, storage) in enumerate(
        zip(*columns.tensors.T[:3].tolist(), strict=True)
    ):
        if (like := firsts.get(form)) is None:
            tensors.append(firsts.setdefault(form, table.tensor(row)))
            continue
        shape, dtype, device, _, _, placement = like.description
        address, memory = (
            address if address != NONE else None,
            None if storage == NONE else (file, storage),
        )
        description = Description(shape, dtype, device, address, memory, placement)
        tensors.append(_IndexedTensor(description, like, table, row))
    return tensors


def _itself(tensor: Tensor) -> Tensor:
    return tensor
