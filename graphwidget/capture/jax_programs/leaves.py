"""The arrays that enter a computation: arguments, weights that it closes over, and constants."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from graphwidget.capture.jax_programs.equations import is_floating
from graphwidget.capture.op_recording import Recording
from graphwidget.capture.tape import Slot
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Kind


def is_array(item: Any) -> bool:
    if isinstance(item, np.ndarray | np.generic):
        return item.dtype.kind not in "OUSTMm"
    return isinstance(item, jax.Array)


class Leaves:
    def __init__(self, recording: Recording) -> None:
        self.slots: list[Slot] = []
        self._recording = recording
        self._announced: dict[int, tuple[Kind, str, Any]] = {}
        self._known: dict[int, tuple[Slot, Any]] = {}
        self._frozen = 0

    def add(self, kind: Kind, name: str, array: Any) -> Slot:
        # A tracer that an earlier trace left in the user's state.
        array = array.slot.array if hasattr(array, "slot") else array
        if isinstance(array, jax.core.Tracer):
            raise GraphWidgetError(
                f"trace needs real arrays, and {name} is a JAX tracer. "
                "Call trace outside jit, grad and vmap, on the transformed function."
            )
        if not isinstance(array, jax.Array):
            with jax.core.eval_context():
                array = jax.numpy.asarray(array)
        value = self._recording.add_leaf(kind, name, array)
        slot = Slot(value, array, kind != "constant" and is_floating(array))
        self.slots.append(slot)
        return slot

    def announce(self, kind: Kind, name: str, array: Any) -> None:
        """Say what to call an array, should the function turn out to read it."""
        self._announced.setdefault(id(array), (kind, name, array))

    def slot_of(self, array: Any) -> Slot:
        """The slot of an array that no recorded op made."""
        slot: Slot | None = getattr(array, "slot", None)
        if slot is None or slot.value is None or slot.value not in self._recording.graph:
            array = self._original(array)
            if id(array) not in self._known:
                if id(array) not in self._announced and _is_literal(array):
                    return Slot(None, array)
                kind, name, _ = self._announced.get(id(array), ("constant", "constant", None))
                self._known[id(array)] = self.add(kind, name, array), array
            slot = self._known[id(array)][0]
        return Slot(slot.value, slot.array) if self._frozen else slot

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """In the block, no gradient reaches the arrays that are looked up."""
        self._frozen += 1
        try:
            yield
        finally:
            self._frozen -= 1

    def _original(self, array: Any) -> Any:
        """JAX hands a NumPy array on as a view of its own subclass."""
        if isinstance(array, np.ndarray) and id(array) not in self._announced:
            base = array.base
            if id(base) in self._announced and base is not None:
                return base if array.__array_interface__ == base.__array_interface__ else array
        return array


def _is_literal(array: Any) -> bool:
    if isinstance(array, jax.Array):
        return not array.shape and not jax.dtypes.issubdtype(array.dtype, jax.dtypes.extended)
    return isinstance(array, int | float | complex | np.generic | np.ndarray) and not np.ndim(array)
