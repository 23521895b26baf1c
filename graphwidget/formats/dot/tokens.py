"""Splits DOT text into tokens, in one pass and in constant memory."""

import re
from collections.abc import Iterator

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Html

Token = tuple[str, str, int]
"""Kind, text and offset. The kind is `word`, `string`, `end`, or the keyword or sign itself."""

KEYWORDS = frozenset(("digraph", "edge", "graph", "node", "strict", "subgraph"))

# No group repeats: the engine would keep a frame for each repetition.
_TOKEN = re.compile(
    r"""[ \t\n\f\v]*(?:
        (?P<word>[A-Za-z_\x80-\U0010ffff][0-9A-Za-z_\x80-\U0010ffff]*
                |-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))
      | "(?P<string>[^"\\]*)"
      | (?P<comment>(?://|\#)[^\n]*)
      | (?P<opening>["<]|/\*)
      | (?P<sign>->|--|.)
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_BRACKET = re.compile(r"[<>]")


class DotSyntaxError(GraphWidgetError, ValueError):
    """Text that is not DOT."""


def syntax_error(text: str, offset: int, problem: str) -> DotSyntaxError:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return DotSyntaxError(f"DOT syntax error at line {line}, column {column}: {problem}.")


def tokens(text: str) -> Iterator[Token]:
    """Every token, the last being `end`. Strings come without their quotes or brackets."""
    position = 0
    while True:
        for match in _TOKEN.finditer(text, position):
            kind = match.lastgroup or "end"
            found = match[kind]
            start = match.start(kind)
            if kind == "sign":
                yield found, found, start
            elif kind == "word":
                lowered = found.lower()
                yield lowered if lowered in KEYWORDS else kind, found, start
            elif kind == "string":
                yield kind, found, start - 1
            elif kind == "opening":
                break
            elif kind == "end":
                yield kind, found, start
                return
        if found == "/*":
            position = _comment_end(text, start)
        else:
            found, position = _quoted(text, start) if found == '"' else _html(text, start)
            yield "string", found, start


def _comment_end(text: str, start: int) -> int:
    end = text.find("*/", start + 2)
    if end < 0:
        raise syntax_error(text, start, "expected '*/' to close the comment that starts here")
    return end + 2


def _quoted(text: str, start: int) -> tuple[str, int]:
    for match in _ESCAPE_OR_QUOTE.finditer(text, start + 1):
        if match[0] == '"':
            # Graphviz undoes only these two escapes; pairs of backslashes shield what follows.
            parts = text[start + 1 : match.start()].split("\\\\")
            undone = (part.replace('\\"', '"').replace("\\\n", "") for part in parts)
            return "\\\\".join(undone), match.end()
    raise syntax_error(text, start, "expected '\"' to close the string that starts here")


def _html(text: str, start: int) -> tuple[Html, int]:
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += 1 if match[0] == "<" else -1
        if not depth:
            return Html(text[start + 1 : match.start()]), match.end()
    raise syntax_error(text, start, "expected '>' to close the HTML string that starts here")
