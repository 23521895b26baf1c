"""All that touches Python's cycle collector. Each setting is restored on every exit."""

import gc
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# A thousand recorded ops make about this many objects.
PATIENT_OBJECTS = 20_000
COLLECT_AFTER_BYTES = 1 << 30
NOTABLE_BYTES = 1 << 20

_graph_sizes: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()


@contextmanager
def paused_collector() -> Iterator[None]:
    """For work that makes many objects, little cyclic garbage, and runs none of the user's code."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def patient_collector() -> Iterator[None]:
    """For work that runs the user's code, whose cycles may hold tensors and must still be freed."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < PATIENT_OBJECTS:  # As inside another such block, on any thread.
        yield
        return
    patient = (PATIENT_OBJECTS, *usual[1:])
    gc.set_threshold(*patient)
    try:
        yield
    finally:
        if gc.get_threshold() == patient:  # Or else the user has chosen meanwhile.
            gc.set_threshold(*usual)


def note_graph(graph: object, size: int) -> None:
    if size >= NOTABLE_BYTES:
        _graph_sizes[graph] = size


def collect_dropped_graphs() -> None:
    """A graph is full of cycles, and the collector goes by the number of objects, not their size.

    Left to it, a loop of recordings could pile up gigabytes.
    """
    if sum(_graph_sizes.values()) >= COLLECT_AFTER_BYTES:
        gc.collect()
        _graph_sizes.clear()  # The rest are in use.


def collect_now() -> None:
    """Unless the user has switched the collector off."""
    if gc.isenabled():
        gc.collect()


def referents(item: object) -> list[Any]:
    """What an object holds, also where it has no attribute for it. No collection runs."""
    return gc.get_referents(item)
