"""The buffer that an array and its views share, and the writes to it."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.capture.core.write_log import Extent, WriteLog
from graphwidget.model import Value

# A larger buffer is compared only after an array was handed to code that cannot be followed.
_ALWAYS_COMPARED_BYTES = 1 << 20


def root_of(array: NDArray[Any]) -> NDArray[Any]:
    root, holder = array, array.base
    # Between an `as_strided` view and its array stands a helper object.
    while holder is not None:
        root = holder if isinstance(holder, np.ndarray) else root
        holder = getattr(holder, "base", None)
    return root


class Memory:
    def __init__(self, root: NDArray[Any]) -> None:
        self.root = root
        self.writes = WriteLog()
        self.is_users = False
        """It existed before the call, so what is written to it must be undone."""
        self._checksum: int | None = None

    def expose(self) -> None:
        """From now on, code that cannot be followed may write here."""
        if self._checksum is None:
            self._checksum = self._sum()

    def record_write(self, target: NDArray[Any], value: Value) -> None:
        self.writes.add(value, _extent(target))
        if self._checksum is not None:
            self._checksum = self._sum()

    def changed_unseen(self, suspected: bool) -> bool:
        if self._checksum is None or not (suspected or self.root.nbytes <= _ALWAYS_COMPARED_BYTES):
            return False
        return self._checksum != self._sum()

    def writes_into(self, array: NDArray[Any], since: int) -> list[Value]:
        return [] if since == self.writes.count else self.writes.since(since, _extent(array))

    def _sum(self) -> int:
        if self.root.dtype.kind not in "biufc":
            return 0
        return zlib.crc32(np.asarray(self.root).ravel(order="K").view(np.uint8).data)


def _extent(array: NDArray[Any]) -> Extent:
    return Extent(array.__array_interface__["data"][0], array.shape, array.strides, array.itemsize)
