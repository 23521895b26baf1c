"""Arrays as raw bytes in members of the zip, and the JSON that says where each one lies."""

import math
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.formats.gw import literals
from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.fields import Fields
from graphwidget.input_limits import check_limit
from graphwidget.tensors.numpy_arrays import widen

# Small arrays share members of about this size: a zip of 100,000 members is slow to open.
POOL_BYTES = 1 << 20
ALIGNMENT = 16


def member_info(name: str, size: int) -> zipfile.ZipInfo:
    """With no date, so that equal graphs make equal files."""
    info = zipfile.ZipInfo(name)
    info.file_size, info.external_attr, info.create_system = size, 0o644 << 16, 3
    return info


class ArrayWriter:
    """Fills the members `folder/0`, `folder/1` and so on. Call `flush` at the end."""

    def __init__(self, archive: zipfile.ZipFile, folder: str) -> None:
        self._archive = archive
        self._folder = folder
        self._count = 0
        self._pool = bytearray()

    def store(self, array: NDArray[Any]) -> dict[str, Any]:
        array = widen(array)
        shape = list(array.shape)
        if array.dtype.kind not in "biufcmMS" or not array.dtype.itemsize:
            items = [literals.encode(item, self.store) for item in array.reshape(-1).tolist()]
            dtype = array.dtype.str if array.dtype.kind == "U" else "|O"
            return {"dtype": dtype, "shape": shape, "items": items}
        if not array.size:
            return {"dtype": array.dtype.str, "shape": shape, "items": []}
        data = memoryview(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        if len(self._pool) + len(data) > POOL_BYTES:
            self.flush()
        place = {"member": f"{self._folder}/{self._count}", "offset": len(self._pool)}
        if len(data) > POOL_BYTES:
            self._write(data)
        else:
            self._pool += data
            self._pool += bytes(-len(data) % ALIGNMENT)
        return {"dtype": array.dtype.str, "shape": shape, **place}

    def flush(self) -> None:
        if self._pool:
            self._write(self._pool)
            self._pool = bytearray()

    def _write(self, data: bytearray | memoryview) -> None:
        info = member_info(f"{self._folder}/{self._count}", len(data))
        with self._archive.open(info, "w") as member:
            member.write(data)
        self._count += 1


def array_loader(record: Fields, archive: Archive) -> Callable[[], NDArray[Any]]:
    """Check an array's record now, and return the function that reads it."""
    shape = tuple(record.list_of("shape", int))
    count = math.prod(shape) if len(shape) <= 32 else -1
    dtype = literals.dtype_named(record.get("dtype", str))
    items = record.get("items", list, None)
    if items is not None:
        array = _from_items(record, items, dtype, shape, archive)
        return lambda: array
    member, offset = record.get("member", str), record.get("offset", int)
    end = offset + count * dtype.itemsize
    if dtype.kind not in "biufcmMS":
        raise record.wrong("dtype")
    if not offset < end <= archive.size_of(member):
        raise record.wrong("shape")
    return lambda: archive.member(member)[offset:end].view(dtype).reshape(shape)


def _from_items(
    record: Fields, items: list[Any], dtype: np.dtype[Any], shape: tuple[int, ...], archive: Archive
) -> NDArray[Any]:
    def fetch(inner: object) -> NDArray[Any]:
        return array_loader(Fields(inner, "an array"), archive)()

    if items and dtype.kind not in "UO":
        raise record.wrong("items")
    check_limit("text_bytes", len(items) * dtype.itemsize)
    try:
        decoded = (literals.decode(item, fetch) for item in items)
        return np.fromiter(decoded, object, len(items)).astype(dtype).reshape(shape)
    except (ValueError, TypeError, OverflowError):
        raise record.wrong("items") from None
