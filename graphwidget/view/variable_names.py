"""The expression by which the user's code can reach a graph, for "Copy as Python"."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from graphwidget.model import Graph

MOST_ITEMS = 1000
# The attributes under which views and comparisons hold graphs.
_HOLDERS = ("first_nonfinite", "graph", "b", "a")


def name_of(graph: Graph) -> str | None:
    """Such as `g2`, `view.graph` or `runs[1]`. Variables may be bound anew, so ask each time."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    namespace = shell.user_ns if shell else vars(sys.modules["__main__"])
    # IPython's `_`, `_3` and `_oh` change or repeat `Out`.
    variables = [(name, item) for name, item in list(namespace.items()) if name[:1] != "_"]
    variables.sort(key=lambda variable: variable[0] == "Out")
    items = (entry for variable in variables for entry in _items(*variable))
    for holders in (variables, list(items)):
        attributes = (entry for holder in holders for entry in _attributes(*holder))
        for expression, item in itertools.chain(holders, attributes):
            if item is graph:
                return expression
    return None


def _items(name: str, item: Any) -> Iterator[tuple[str, Any]]:
    """Only of the built-in containers, whose iteration runs none of the user's code."""
    if type(item) in (list, tuple, dict):
        entries = item.items() if isinstance(item, dict) else enumerate(item)
        for key, inner in list(itertools.islice(entries, MOST_ITEMS)):
            if type(key) in (int, str):
                yield f"{name}[{key!r}]", inner


def _attributes(name: str, item: Any) -> Iterator[tuple[str, Any]]:
    if str(type(item).__module__).startswith("graphwidget."):
        for attribute in _HOLDERS:
            yield f"{name}.{attribute}", getattr(item, attribute, None)
