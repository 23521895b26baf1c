"""Text files as people save them: any common encoding, any line ends."""

import json
import re

from graphwidget.errors import GraphWidgetError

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
        source = source.decode(json.detect_encoding(source), "replace")
    return text_of(source).lstrip()


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            name = encoding.upper().removesuffix("-SIG")
            raise GraphWidgetError(
                f"it starts as {name} text, but byte {error.start:,} is not: {error.reason}."
            ) from None
    # DOT's own rule: what is not UTF-8 is Latin-1, unless its `charset` says Big-5.
    if _DECLARES_BIG5.search(data):
        return data.decode("big5", "replace")
    return data.decode("latin-1").translate(_WINDOWS_1252)
