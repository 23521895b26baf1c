"""The text that a label shows, without its markup."""

import html
import re

from graphwidget.model import DotAttrs, Html

# Each `\N` repeats the name, so both are bounded.
MAX_LABEL = 2_000
MAX_NAME = 200

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_RECORD_MARKUP = re.compile(r"(\\.)|<[^<>]*>|[{}|]", re.DOTALL)
_LINE_ENDING_TAG = re.compile(r"<(?:br|/td)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
# Short enough for `int`, which refuses thousands of digits.
_ENTITY = re.compile(r"&#?\w{1,32};")


def label_lines(name: str, attrs: DotAttrs, default: str = r"\N") -> list[str]:
    """The lines, record fields or table cells in the label of the node or cluster `name`."""
    label = attrs.get("label", default)
    if isinstance(label, Html):
        text = html_text(label)
    else:
        if attrs.get("shape") in ("record", "Mrecord"):
            label = _RECORD_MARKUP.sub(lambda match: match[1] or "\n", label)
        text = _unescape(_expand(label[:MAX_LABEL], _expand(name[:MAX_NAME], ""))[:MAX_LABEL])
    return [line for line in map(str.strip, text.split("\n")) if line]


def html_text(markup: str) -> str:
    """A line for each cell or `<BR/>`; Graphviz ignores the newlines of the markup itself."""
    return _unescape(_TAG.sub("", _LINE_ENDING_TAG.sub("\n", markup.replace("\n", ""))))


def _expand(label: str, name: str) -> str:
    meanings = {"n": "\n", "l": "\n", "r": "\n", "N": name}
    return _ESCAPE.sub(lambda match: meanings.get(match[1], match[1]), label)


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)
