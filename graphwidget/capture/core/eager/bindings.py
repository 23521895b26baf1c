"""Which value each living tensor stands for, and which tensors share memory."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from graphwidget.capture.core.write_log import WriteLog
from graphwidget.model import Value


@dataclass(eq=False, slots=True)
class Memory:
    """What a tensor has in common with its views."""

    writes: WriteLog = field(default_factory=WriteLog)
    is_users: bool = False
    """It outlives the call, so a write to it has to be undone."""


@dataclass(eq=False, slots=True)
class Binding:
    tensor: weakref.ref[Any]
    value: Value
    memory: Memory
    writes_seen: int


class Bindings:
    """Holds no tensor alive, so memory is freed as it would be without a recording."""

    def __init__(self, address: Callable[[Any], int]) -> None:
        self._address = address
        self._by_id: dict[int, Binding] = {}
        self._by_address: dict[int, Binding] = {}

    def find(self, tensor: Any) -> Binding | None:
        binding = self._by_id.get(id(tensor))
        return binding if binding is not None and binding.tensor() is tensor else None

    def sharing(self, tensor: Any) -> Binding | None:
        """A tensor with the same memory. It is alive, so the address has not been reused."""
        address = self._address(tensor)
        binding = self._by_address.get(address) if address else None
        other = None if binding is None else binding.tensor()
        return self.find(other) if other is not None and self._address(other) == address else None

    def bind(self, tensor: Any, value: Value) -> Binding:
        related = self.find(tensor) or self.sharing(tensor)
        memory = Memory() if related is None else related.memory
        binding = Binding(weakref.ref(tensor), value, memory, memory.writes.count)
        self._by_id[id(tensor)] = binding
        if related is None:
            self.locate(tensor)
        return binding

    def locate(self, tensor: Any) -> None:
        """Note where a bound tensor lies. Some get their memory only when an op reads them."""
        self._by_address[self._address(tensor)] = self._by_id[id(tensor)]
