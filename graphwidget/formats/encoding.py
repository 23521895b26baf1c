"""Text files as people save them: any common encoding, any line ends."""

import codecs
import re

from graphwidget.errors import GraphWidgetError

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_DECLARES_BIG5 = re.compile(rb'charset"?\s{0,9}=\s{0,9}"?big-?5', re.IGNORECASE)
# Editors on Windows put quotes, dashes and the euro where Latin-1 has control characters.
_WINDOWS_1252 = {
    byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)
}


def text_of(source: str | bytes) -> str:
    """The decoded text, with plain newlines and no byte order mark."""
    text = source if isinstance(source, str) else _decode(source)
    return text.lstrip("\ufeff").rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")


def start_of(source: str | bytes) -> str:
    """Good enough to tell a format by, even if the bytes end in the middle of a character."""
    if isinstance(source, bytes):
        source = source.decode(_evident_encoding(source) or "utf-8", "replace")
    return text_of(source).lstrip()


def _evident_encoding(data: bytes) -> str | None:
    """The encoding that a byte order mark, or the zero byte of a first ASCII letter, reveals."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if data[:2].count(0) == 1:
        return "utf-16-le" if data[0] else "utf-16-be"
    return None


def _decode(data: bytes) -> str:
    encoding = _evident_encoding(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise GraphWidgetError(
                f"it starts as {encoding.upper()} text, but byte {error.start:,} is not: "
                f"{error.reason}."
            ) from None
    if _DECLARES_BIG5.search(data):
        return data.decode("big5", "replace")
    return data.decode("latin-1").translate(_WINDOWS_1252)
