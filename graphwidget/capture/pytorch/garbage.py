"""Frees dropped graphs in time.

A graph is full of reference cycles, and Python's collector goes by the number of objects, not by
their size. A loop of recordings could pile up gigabytes before it runs.
"""

import gc
import weakref

from graphwidget.model import Graph

COLLECT_AFTER_BYTES = 1 << 30
NOTABLE_BYTES = 1 << 20

_alive: weakref.WeakKeyDictionary[Graph, int] = weakref.WeakKeyDictionary()


def note_graph(graph: Graph, size: int) -> None:
    if size >= NOTABLE_BYTES:
        _alive[graph] = size


def collect_old_graphs() -> None:
    if sum(_alive.values()) >= COLLECT_AFTER_BYTES:
        gc.collect()
        _alive.clear()  # The rest are in use.
