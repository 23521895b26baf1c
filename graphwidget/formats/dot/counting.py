"""A quick count that refuses DOT text over a limit before the parser has built millions of nodes.

It may count too few, never too many. It stops at what it cannot skip, and the parser, whose
checks are exact, deals with that.
"""

import re
from array import array
from itertools import islice

import numpy as np

from graphwidget.input_limits import check_limit, limits

_BATCH = 100_000

# Repeats are bounded: the engine keeps a frame for each.
_SPACE = r"[ \t\n\f\v]"
_LETTER = r"[0-9A-Za-z_\x80-\U0010ffff]"
_COMMENT = r"(?:(?://|\#)[^\n]*\n|/\*[^*]*\*+(?:[^/*][^*]*\*+){0,999}/)"
_GAP = rf"{_SPACE}*(?:{_COMMENT}{_SPACE}*){{0,999}}"
_NUMBER = r"-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?![0-9.])"
_WORD = rf"(?:[A-Za-z_\x80-\U0010ffff]{_LETTER}*(?!{_LETTER})|{_NUMBER})"
_STRING = r'(?:"[^"\\]*(?:\\.[^"\\]*){0,9999}"|<[^<>]*(?:<[^<>]*>[^<>]*){0,9999}>)'
_NAME = rf"(?:{_WORD}|{_STRING})"
_KEYWORD = rf"(?ai:digraph|edge|graph|node|strict|subgraph)(?!{_LETTER})"
_ATTRIBUTES = rf'\[[^\]"</\#]*(?:(?:{_STRING}|{_COMMENT})[^\]"</\#]*){{0,999}}\]'

_ITEM = re.compile(
    rf"""[ \t\n\f\v;,]*(?:{_ATTRIBUTES}[ \t\n\f\v;,]*)?(?:
        (?P<arrow>-[->]{_SPACE}*)?
        (?:(?!{_KEYWORD})(?P<word>{_WORD})|"(?P<string>[^"\\]*(?:\\[^\n][^"\\]*){{0,999}})")
        (?={_SPACE}*[^=+/\# \t\n\f\v]|{_GAP}[^=+/\# \t\n\f\v])
      | (?P<subgraph>\{{)
      | \}}{_GAP}(?![/\# \t\n\f\v])(?:-[->])?
      | [=:+]{_GAP}{_NAME}
      | (?ai:subgraph)(?!{_LETTER}){_GAP}(?:{_NAME}{_GAP})?\{{
      | (?ai:edge|graph|node){_GAP}(?=\[)
      | (?!{_KEYWORD}){_NAME} | {_ATTRIBUTES} | {_COMMENT} | -[->]
      | .*
    )""",
    re.VERBOSE | re.DOTALL,
)


def check_counts(text: str, start: int) -> None:
    """Check the nodes, edges and subgraphs of the graph whose statements begin at `start`."""
    if len(text) < 3 * min(limits.nodes, limits.edges):
        return
    items = _ITEM.finditer(text, start)
    # A set of the names themselves would take ten times the memory.
    hashes = array("q")
    edges = subgraphs = 0
    next_check = limits.nodes
    while batch := [item.groups() for item in islice(items, _BATCH)]:
        hashes.extend(map(hash, {word or string for _, word, string, _ in batch} - {None}))
        edges += len([None for item in batch if item[0]])
        subgraphs += len([None for item in batch if item[3]])
        check_limit("edges", edges)
        check_limit("nodes", subgraphs)
        if len(hashes) > next_check:
            hashes = _check_distinct(hashes)
            next_check = max(limits.nodes, len(hashes) * 9 // 8)
    _check_distinct(hashes)


def _check_distinct(hashes: "array[int]") -> "array[int]":
    ordered = np.sort(np.frombuffer(hashes, np.int64))
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    check_limit("nodes", len(distinct))
    return array("q", distinct.tobytes())
