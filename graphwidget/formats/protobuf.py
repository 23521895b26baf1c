"""Protobuf messages, read by field number, for formats whose schema comes only with a runtime."""

import struct
from collections.abc import Iterator

from graphwidget.errors import GraphWidgetError

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_DAMAGED = "it is truncated or damaged: "


class Message:
    """One level of a message. Inner ones are decoded when asked for, and bytes are not copied."""

    def __init__(self, data: bytes | memoryview = b"") -> None:
        view = memoryview(data)
        self._fields: dict[int, list[int | memoryview]] = {}
        position = 0
        while position < len(view):
            key, position = _varint(view, position)
            kind = key & 7
            if key < 8 or kind not in (_VARINT, _DELIMITED, *_FIXED_BYTES):
                raise GraphWidgetError(f"{_DAMAGED}a field has no valid tag.")
            number = _FIXED_BYTES.get(kind)
            if number is None:
                number, position = _varint(view, position)
            entries = self._fields.setdefault(key >> 3, [])
            if kind == _VARINT:
                entries.append(number)
                continue
            if position + number > len(view):
                raise GraphWidgetError(f"{_DAMAGED}a field runs past the end.")
            entries.append(view[position : position + number])
            position += number

    def __contains__(self, field: int) -> bool:
        return field in self._fields

    def integers(self, field: int) -> list[int]:
        """As signed 64-bit numbers, whether packed or not."""
        numbers: list[int] = []
        for entry in self._fields.get(field, ()):
            numbers += [entry] if isinstance(entry, int) else _packed(entry)
        return [(number + (1 << 63)) % (1 << 64) - (1 << 63) for number in numbers]

    def integer(self, field: int) -> int:
        return [0, *self.integers(field)][-1]

    def reals(self, field: int, code: str) -> list[float]:
        """`code` is `f` for floats and `d` for doubles."""
        data = b"".join(self._chunks(field))
        if len(data) % struct.calcsize(code):
            raise GraphWidgetError(f"{_DAMAGED}a number is cut short.")
        return [number for (number,) in struct.iter_unpack(f"<{code}", data)]

    def data(self, field: int) -> memoryview:
        return [memoryview(b""), *self._chunks(field)][-1]

    def texts(self, field: int) -> list[str]:
        return [str(chunk, "utf-8", "replace") for chunk in self._chunks(field)]

    def text(self, field: int) -> str:
        return str(self.data(field), "utf-8", "replace")

    def messages(self, field: int) -> "list[Message]":
        return [Message(chunk) for chunk in self._chunks(field)]

    def message(self, field: int) -> "Message":
        return Message(self.data(field))

    def _chunks(self, field: int) -> Iterator[memoryview]:
        for entry in self._fields.get(field, ()):
            if isinstance(entry, int):
                raise GraphWidgetError(f"{_DAMAGED}a number stands in place of data.")
            yield entry


def _varint(view: memoryview, position: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(view[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise GraphWidgetError(f"{_DAMAGED}a number has no end.")


def _packed(view: memoryview) -> Iterator[int]:
    position = 0
    while position < len(view):
        number, position = _varint(view, position)
        yield number
