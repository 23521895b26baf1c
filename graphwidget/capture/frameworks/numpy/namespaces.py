"""What the traced code holds in place of NumPy's modules, functions and random generators."""

import functools
import math
import types
from typing import Any

import numpy as np

from graphwidget.capture.frameworks.numpy.compat import bit_generator_of
from graphwidget.capture.frameworks.numpy.stand_ins import is_traced
from graphwidget.capture.frameworks.numpy.tracker import Tracker

_FACTS = frozenset(("ndim", "shape", "size", "isscalar", "iscomplexobj", "result_type"))
_MODULES = frozenset(("numpy", "numpy.linalg", "numpy.fft", "numpy.random", "math"))
# Subclasses, since compiled code checks their type. Unlike their bases they can hold attributes.
_GENERATORS = {
    base: type(base.__name__, (base,), {}) for base in (np.random.Generator, np.random.RandomState)
}


class TracedModule:
    """`numpy` or `math`, for the calls that no array is asked about, such as `np.zeros(3)`."""

    def __init__(self, tracker: Tracker, module: types.ModuleType) -> None:
        self.__tracker = tracker
        self.__module = module

    def __getattr__(self, name: str) -> Any:
        found = traced_name(self.__tracker, getattr(self.__module, name))
        setattr(self, name, found)
        return found


def traced_name(tracker: Tracker, item: Any) -> Any:
    """The stand-in for a module, function or generator of NumPy or `math`, or else `item`."""
    if type(item) in _GENERATORS:
        return _traced_generator(tracker, item)
    if isinstance(item, types.ModuleType):
        return TracedModule(tracker, item) if item.__name__ in _MODULES else item
    if not callable(item) or isinstance(item, type | np.ufunc) or not hasattr(item, "__name__"):
        return item
    is_math = getattr(item, "__self__", None) is math
    module = getattr(item, "__module__", None) or type(getattr(item, "__self__", None)).__module__
    if item.__name__ in _FACTS or not (is_math or module.partition(".")[0] == "numpy"):
        return item

    @functools.wraps(item)
    def call(*args: Any, **kwargs: Any) -> Any:
        if is_math and not any(is_traced(arg) for arg in args):
            return item(*args, **kwargs)
        result = tracker.apply(item.__name__, item, args, kwargs)
        return _traced_generator(tracker, result) if type(result) in _GENERATORS else result

    return call


def is_traced_generator(item: Any) -> bool:
    return type(item) in _GENERATORS.values()


def _traced_generator(tracker: Tracker, real: Any) -> Any:
    """It draws from `real`, whose methods must be given real arrays to write to."""
    twin = _GENERATORS[type(real)](bit_generator_of(real))
    twin.real_generator = real
    for name in dir(real):
        if not name.startswith("_") and callable(method := getattr(real, name)):
            setattr(twin, name, traced_name(tracker, method))
    return twin
