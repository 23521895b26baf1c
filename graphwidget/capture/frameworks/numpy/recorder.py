"""`trace` for NumPy: puts stand-ins wherever the function looks, and takes them back after."""

import functools
import inspect
import types
import warnings
from typing import Any

import numpy as np

from graphwidget.capture.core.call import Call, by_name
from graphwidget.capture.core.containers import replace_leaves, replace_named_leaves
from graphwidget.capture.core.introspection import Variable, is_library, package_of, reachable
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.core.recorder import WEIGHT_ARGUMENTS, Recorder
from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.numpy.compat import SHUFFLE_WARNING
from graphwidget.capture.frameworks.numpy.namespaces import is_traced_generator, traced_name
from graphwidget.capture.frameworks.numpy.stand_ins import is_traced, real_of
from graphwidget.capture.frameworks.numpy.tracker import Tracker, is_array, is_result
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Graph, Kind, Value
from graphwidget.tensors.numpy_arrays import LIBRARY


class NumpyRecorder(Recorder):
    library = LIBRARY
    packages = ("numpy",)
    timing = "Each is that of one call of NumPy, without the Python between the calls."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._tracker = Tracker(session)
        session.unheard = functools.partial(np.errstate, all="ignore")

    def prepare(self, call: Call) -> Call:
        if call.backward:
            raise InvalidValueError(
                f"backward= needs a library with gradients, and {call.name} looks like plain NumPy "
                "code. If it is not, pass it that library's arrays."
            )
        self.session.patcher.on_close(_remove_stored_stand_ins, call)
        self.session.patcher.on_close(self._tracker.close)
        return super().prepare(call)

    def run_trace(self, call: Call) -> Graph:
        graph = super().run_trace(call)
        if not graph.nodes:
            sentences = (
                f"{call.name} used no array of NumPy, PyTorch, JAX, MLX, Paddle or MindSpore.",
                *graph.notes,
                "For another engine, see register_adapter.",
            )
            raise InvalidValueError(" ".join(sentences))
        return graph

    def run(self, call: Call) -> Any:
        tracker, hooks = self._tracker, self.session.hooks
        arguments = {name: self._adopt(name, value) for name, value in call.named_arguments()}
        for variable in reachable([call.fn, arguments], is_array):
            _stand_in_for(variable, tracker, self.session)
        fn = call.fn
        if type(fn) is functools.partial:
            args = [_with_stand_ins(tracker, name, arg) for name, arg in by_name(fn.func, fn.args)]
            fn = functools.partial(fn.func, *args, **fn.keywords)
        # A generator that has no stand-in would shuffle the rows of one into copies of each other.
        hooks.enter(warnings.catch_warnings())
        warnings.filterwarnings("error", SHUFFLE_WARNING)
        tracker.stack.base = inspect.currentframe()
        try:
            return call.run(traced_name(tracker, fn), lambda name, _: arguments[name])
        except UserWarning as error:
            if not str(error).startswith(SHUFFLE_WARNING):
                raise
            raise GraphWidgetError(
                f"trace cannot follow the shuffle at {self.session.sources.of_error(error)}. "
                "Make its generator with np.random.default_rng, or before the call."
            ) from None

    def is_array(self, item: Any) -> bool:
        return is_result(item) or (type(item) is float and self._tracker.knows(item))

    def value_of(self, array: Any) -> Value:
        return self._tracker.value_of(array)

    def backward(self, loss: Any) -> None:
        raise AssertionError("`prepare` refuses backward=")

    def _adopt(self, name: str, argument: Any) -> Any:
        kind: Kind = "parameter" if name in WEIGHT_ARGUMENTS else "input"

        def adopt(path: str, item: Any) -> Any:
            if not is_result(item):
                return item
            traced = self._tracker.adopt(kind, path, real_of(item))
            self.value_of(traced)
            return traced

        return replace_named_leaves(argument, _is_array_or_closed, adopt, name)


def _stand_in_for(variable: Variable, tracker: Tracker, session: Session) -> None:
    (name, value, _), undo = variable, session.hooks
    if is_traced(value) and value.gw_tracker is tracker:
        return
    if isinstance(value, np.random.Generator):
        state = (value.bit_generator, "state")
        session.generators.save(
            functools.partial(getattr, *state), functools.partial(setattr, *state)
        )
    elif isinstance(value, np.random.RandomState):
        session.generators.save(value.get_state, value.set_state)
    if is_array(value) or isinstance(value, tuple):
        _swap(variable, _with_stand_ins(tracker, name, value), undo)
    elif not isinstance(value, type):
        tracker.stack.object_names.setdefault(id(value), name)
        _swap(variable, traced_name(tracker, value), undo)


def _swap(variable: Variable, new: Any, undo: Patcher) -> None:
    if new is not variable.value:
        variable.swap(new, undo)


def _with_stand_ins(tracker: Tracker, name: str, value: Any) -> Any:
    """An array or nested tuples of them. What is mutable has variables of its own."""

    def adopt(path: str, item: Any) -> Any:
        if not is_array(item):
            return item
        kind: Kind = "parameter" if item.dtype.kind in "fc" else "constant"
        return tracker.adopt(kind, path or "constant", real_of(item))

    return replace_named_leaves(value, lambda item: not isinstance(item, tuple), adopt, name)


def _is_array_or_closed(item: Any) -> bool:
    """An object of a library, such as a sparse matrix, needs its real arrays."""
    if is_result(item):
        return True
    is_container = isinstance(item, dict | list | tuple | types.SimpleNamespace)
    return not is_container and is_library(package_of(item))


def _remove_stored_stand_ins(call: Call) -> None:
    """Code such as `self.cache = h` leaves a stand-in where a real array belongs."""
    for _, value, assign in reachable([call.fn, call.args, call.kwargs], is_array):
        if assign is not None and is_traced_generator(value):
            assign(value.real_generator)
        elif assign is not None and (is_traced(value) or isinstance(value, tuple)):
            real = replace_leaves(value, lambda item: not isinstance(item, tuple), real_of)
            if real is not value:
                assign(real)
