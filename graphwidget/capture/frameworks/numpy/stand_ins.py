"""What the traced code holds in place of arrays and scalars.

They are no subclasses of ndarray: NumPy reads those without asking, and an edge would go missing.
"""

from __future__ import annotations

import operator
import types
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from graphwidget.capture.core.operators import BINARY, COMPARISONS, UNARY
from graphwidget.capture.frameworks.numpy.memory import Memory
from graphwidget.model import Value

_VIEWS = frozenset(("T", "mT", "real", "imag"))


class Follower(Protocol):
    """What a stand-in reports to."""

    def apply(
        self, op: str, function: Any, args: Any, kwargs: Any, writes: bool = False
    ) -> Any: ...

    def expose(self, traced: Traced) -> None: ...

    def to_python(self, op: str, traced: Traced, number: Any) -> Any: ...


class Traced:
    """A scalar. Outside a recording it behaves as the one that it wraps.

    Its own members have a prefix, so that they hide none of an array or of a subclass.
    """

    __slots__ = ("__weakref__", "gw_memory", "gw_real", "gw_tracker", "gw_value", "gw_writes_seen")
    gw_memory: Memory | None
    gw_value: Value | None
    gw_writes_seen: int

    def __init__(self, tracker: Follower, real: Any) -> None:
        self.gw_tracker = tracker
        self.gw_real = real
        self.gw_value = self.gw_memory = None
        self.gw_writes_seen = 0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.gw_real)

    def __getattr__(self, name: str) -> Any:
        # With these, NumPy would bypass `__array__`.
        if name in ("__array_interface__", "__array_struct__"):
            raise AttributeError(name)
        if name in _VIEWS:
            return self.gw_tracker.apply(name, operator.attrgetter(name), (self,), {})
        if name == "flat":
            return _Flat(self)
        found = getattr(self.gw_real, name)
        if name in ("item", "tolist", "tobytes"):
            return lambda *args, **kw: self.gw_tracker.to_python(name, self, found(*args, **kw))
        if name in ("data", "ctypes", "base"):
            self.gw_tracker.expose(self)
        if not isinstance(found, types.BuiltinMethodType | types.MethodType):
            return found
        method = getattr(type(self.gw_real), name)
        return lambda *args, **kwargs: self.gw_tracker.apply(name, method, (self, *args), kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        self.gw_tracker.expose(self)
        return np.array(self.gw_real, dtype) if copy else np.asarray(self.gw_real, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return self.gw_tracker.apply(name, getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return self.gw_tracker.apply(function.__name__, function, args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        return self.gw_tracker.apply("getitem", operator.getitem, (self, index), {})

    def __float__(self) -> float:
        return float(self.gw_tracker.to_python("float", self, float(self.gw_real)))

    def __int__(self) -> int:
        return int(self.gw_tracker.to_python("int", self, int(self.gw_real)))

    def __complex__(self) -> complex:
        return complex(self.gw_tracker.to_python("complex", self, complex(self.gw_real)))

    def __round__(self, *digits: Any) -> Any:
        return self.gw_tracker.apply("round", round, (self, *digits), {})

    def __copy__(self) -> Any:
        return self.gw_tracker.apply("copy", np.copy, (self,), {"subok": True})

    def __deepcopy__(self, _: Any) -> Any:
        return self.__copy__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.gw_tracker.expose(self)
        return self.gw_real.__reduce_ex__(protocol)


class TracedArray(Traced):
    __slots__ = ()

    def __len__(self) -> int:
        return len(self.gw_real)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self.gw_real)))

    def __contains__(self, item: Any) -> bool:
        return real_of(item) in self.gw_real

    def __setitem__(self, index: Any, new: Any) -> None:
        self.gw_tracker.apply("setitem", operator.setitem, (self, index, new), {}, writes=True)

    def __setattr__(self, name: str, new: Any) -> None:
        if name in Traced.__slots__:
            object.__setattr__(self, name, new)
        else:
            self.gw_tracker.apply(f"set_{name}", setattr, (self, name, new), {}, writes=True)


class _Flat:
    """`array.flat`."""

    def __init__(self, array: Traced) -> None:
        self._array = array

    def __iter__(self) -> Iterator[Any]:
        yield from self._array.ravel()

    def __len__(self) -> int:
        return int(self._array.size)

    def __getitem__(self, index: Any) -> Any:
        return self._array.gw_tracker.apply(
            "flat", lambda a, i: a.flat[i], (self._array, index), {}
        )

    def __setitem__(self, index: Any, new: Any) -> None:
        def assign(array: Any, index: Any, new: Any) -> None:
            array.flat[index] = new

        self._array.gw_tracker.apply("setitem", assign, (self._array, index, new), {}, writes=True)


def is_traced(item: Any) -> bool:
    return type(item) is TracedArray or type(item) is Traced


def real_of(item: Any) -> Any:
    return item.gw_real if is_traced(item) else item


def _operator(
    op: str, function: Callable[..., Any], flip: bool = False, writes: bool = False
) -> Any:
    def method(self: Traced, *others: Any) -> Any:
        args = (*others, self) if flip else (self, *others)
        return self.gw_tracker.apply(op, function, args, {}, writes=writes)

    return method


def _forward(name: str) -> Any:
    return lambda self, *args: getattr(self.gw_real, name)(*args)


def _add_operators() -> None:
    for stem, op in BINARY.items():
        function = getattr(operator, f"__{stem}__")
        setattr(Traced, f"__{stem}__", _operator(op, function))
        setattr(Traced, f"__r{stem}__", _operator(op, function, flip=True))
        in_place = getattr(operator, f"__i{stem}__")
        setattr(TracedArray, f"__i{stem}__", _operator(op, in_place, writes=True))
    for stem, op in {**COMPARISONS, **UNARY}.items():
        setattr(Traced, f"__{stem}__", _operator(op, getattr(operator, f"__{stem}__")))
    for stem, flip in (("divmod", False), ("rdivmod", True)):
        setattr(Traced, f"__{stem}__", _operator("divmod", divmod, flip))
    for stem in ("bool", "index", "hash", "repr", "str", "format"):
        setattr(Traced, f"__{stem}__", _forward(f"__{stem}__"))


_add_operators()
