"""Keeps Python's cycle collector from going over a large graph again and again as it grows."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
