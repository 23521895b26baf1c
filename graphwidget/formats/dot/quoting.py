"""Any text as a DOT name, attribute or label that Graphviz reads as that very text."""

import html
import re

from graphwidget.formats.dot.tokens import KEYWORDS
from graphwidget.model import Html

# Graphviz refuses to place a node that is wider than 65,535 points.
MAX_LINE = 120
# Its older lexers give up on a run of 16,384 bytes.
MAX_RUN = 4_000

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}|[0-9]{1,99}")
_LONG_RUN = re.compile(rf'[^"\\]{{1,{MAX_RUN}}}')
_ESCAPE_OR_QUOTE = re.compile(r'\\[^"\n]|\\|"')
_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")


def quoted(value: str) -> str:
    """A name or an attribute's value, as it stands in a file."""
    if _BARE.fullmatch(value) and type(value) is str and value.lower() not in KEYWORDS:
        return value
    text = _UNWRITABLE.sub("\ufffd", value)
    if isinstance(value, Html):
        return f"<{text}>"
    # DOT cannot say a lone backslash before a quote, a newline or the end: it is doubled.
    text = _ESCAPE_OR_QUOTE.sub(lambda m: m[0] if len(m[0]) == 2 else "\\" + m[0], text)
    if len(text) > MAX_RUN:
        text = _LONG_RUN.sub(lambda m: m[0] + "\\\n" if len(m[0]) == MAX_RUN else m[0], text)
    return f'"{text}"'


def text_label(*lines: str) -> str:
    """A plain label of the lines that are not empty. Graphviz expands escapes and entities."""
    shown = (_visible(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines if line)
    return "\\n".join(shown)


def html_label_text(line: str) -> str:
    return html.escape(_visible(line), quote=False).replace("\\", "\\\\")


def printable(text: str) -> str:
    """Control characters are spelled out as Python would."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _visible(line: str) -> str:
    return printable(line if len(line) <= MAX_LINE else line[: MAX_LINE - 3] + "...")


class Identifiers:
    """Hands out names that stay distinct once they are written."""

    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while (written := quoted(name)) in self._repeats:
            self._repeats[written] += 1
            name = f"{name}#{self._repeats[written]}"
        self._repeats[written] = 1
        return name
