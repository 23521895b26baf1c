"""Which recorder a call needs, told from class and module names so that nothing is imported."""

import functools
import inspect
import sys
import types
from collections import deque
from collections.abc import Iterator
from typing import Any

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import leaves
from graphwidget.capture.core.introspection import names_in, variables_of
from graphwidget.capture.frameworks.adapters import adapter_for

NUMPY = "numpy.recorder:NumpyRecorder"
_JAX = "jax.recorder:JaxRecorder"
_ADAPTERS = "adapters"
# Top-level package, and the module and class under `frameworks` that trace it.
_RECORDERS = {
    "torch": "torch.tracing:TorchTracer",
    "jax": _JAX,
    "jaxlib": _JAX,
    "flax": _JAX,
    "mlx": "mlx.recorder:MlxRecorder",
    "paddle": "paddle.recorder:PaddleRecorder",
    "mindspore": "mindspore.recorder:MindSporeRecorder",
    "numpy": NUMPY,
}
_MAX_OBJECTS = 500


def recorder_for(call: Call) -> str:
    """The nearest sign decides: the callable, its arguments, then what its code refers to.

    NumPy comes last, since code of every framework uses it too.
    """
    pending = deque([call.fn, *_telling((call.args, call.kwargs))])
    seen: dict[int, Any] = {}
    while pending and len(seen) < _MAX_OBJECTS:
        item = pending.popleft()
        recorder = _recorder_of(item)
        if recorder not in (None, NUMPY):
            return str(recorder)
        if recorder is None and id(item) not in seen:
            seen[id(item)] = item
            pending.extend(_telling(list(_references(item))))
    return NUMPY


def _telling(tree: Any) -> list[Any]:
    def tells(item: Any) -> bool:
        return callable(item) or _recorder_of(item) is not None

    return [leaf for _, leaf in leaves(tree, tells)]


def _recorder_of(item: Any) -> str | None:
    if adapter_for(item if isinstance(item, type) else type(item)) is not None:
        return _ADAPTERS
    if isinstance(item, types.ModuleType):
        modules = [item.__name__]
    else:
        classes = item.__mro__ if isinstance(item, type) else type(item).__mro__
        modules = [cls.__module__ for cls in classes]
        if inspect.isroutine(item) or type(item).__name__ == "nb_func":
            modules.append(getattr(item, "__module__", ""))
    packages = (str(module).partition(".")[0] for module in modules)
    return next((_RECORDERS[name] for name in packages if name in _RECORDERS), None)


def _references(item: Any) -> Iterator[Any]:
    if isinstance(item, functools.partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, types.MethodType):
        yield from (item.__self__, item.__func__)
    elif isinstance(item, types.FunctionType):
        package = str(item.__module__).partition(".")[0]
        if package != "graphwidget" and package not in sys.stdlib_module_names - {"__main__"}:
            yield from (variable.value for variable in variables_of(item))
            yield from (item.__defaults__, item.__kwdefaults__)
            yield from (sys.modules.get(name) for name in names_in(item.__code__) & {*_RECORDERS})
    elif not isinstance(item, type):
        yield from (getattr(item, "__dict__", None), inspect.getattr_static(item, "__call__", None))
