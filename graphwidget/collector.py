"""Keeps Python's cycle collector from going over a large graph again and again as it grows."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Those of about a thousand recorded ops.
PATIENT_OBJECTS = 20_000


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
