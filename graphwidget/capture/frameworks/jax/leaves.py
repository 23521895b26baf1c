"""The arrays that enter a computation: arguments, weights that it closes over, and constants."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from graphwidget.capture.core.session import Session
from graphwidget.capture.core.tape import Slot, Tape
from graphwidget.capture.frameworks.jax.editing import edited
from graphwidget.capture.frameworks.jax.equations import is_floating
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Kind


def is_array(item: Any) -> bool:
    if isinstance(item, np.ndarray | np.generic):
        return item.dtype.kind not in "OUSTMm"
    return isinstance(item, jax.Array)


class Leaves:
    def __init__(self, session: Session, tape: Tape | None) -> None:
        self.slots: list[Slot] = []
        self._session, self._tape = session, tape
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
        value = self._session.add_leaf(kind, name, array)
        slot = Slot(value, array, kind != "constant" and is_floating(array))
        self.slots.append(slot)
        return edited(self._session, slot, self._tape)

    def slot_of(self, array: Any) -> Slot:
        """The slot of an array that no recorded op made."""
        slot: Slot | None = getattr(array, "slot", None)
        if slot is None or slot.value is None or slot.value not in self._session.graph:
            array = self._original(array)
            if id(array) not in self._known:
                named = self._session.name_of(array)
                if named is None and _is_literal(array):
                    return Slot(None, array)
                kind, name = named or ("constant", "constant")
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
        if isinstance(array, np.ndarray) and not self._session.name_of(array):
            base = array.base
            if base is not None and self._session.name_of(base):
                return base if array.__array_interface__ == base.__array_interface__ else array
        return array


def _is_literal(array: Any) -> bool:
    if isinstance(array, jax.Array):
        return not array.shape and not jax.dtypes.issubdtype(array.dtype, jax.dtypes.extended)
    return isinstance(array, int | float | complex | np.generic | np.ndarray) and not np.ndim(array)
