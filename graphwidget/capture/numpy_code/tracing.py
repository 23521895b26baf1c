"""`trace` for NumPy: puts stand-ins wherever the function looks, and takes them back after."""

import functools
import random
import sys
import types
import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np

from graphwidget.capture.call import Call, by_name
from graphwidget.capture.containers import outputs_of, replace_leaves, replace_named_leaves
from graphwidget.capture.numpy_code.namespaces import is_traced_generator, traced_name
from graphwidget.capture.numpy_code.recorder import Recorder, is_array, is_result
from graphwidget.capture.numpy_code.stand_ins import is_traced, real_of
from graphwidget.capture.op_recording import WEIGHT_ARGUMENTS, Recording
from graphwidget.capture.variables import Variable, is_library, package_of, reachable
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Graph, Kind
from graphwidget.tensors.numpy_arrays import LIBRARY

_SHUFFLING = "you are shuffling a 'TracedArray'"


def trace(call: Call) -> Graph:
    if call.backward:
        raise InvalidValueError(
            f"backward= needs a library with gradients, and {call.name} looks like plain NumPy "
            "code. If it is not, pass it that library's arrays."
        )
    recording = Recording(call, LIBRARY, "numpy")
    with ExitStack() as undo:
        recorder = Recorder(recording, undo)
        undo.callback(_remove_stored_stand_ins, call)
        undo.callback(recorder.close)
        try:
            _run(call, recording, recorder, undo)
        except Exception as error:
            if isinstance(error, UserWarning) and str(error).startswith(_SHUFFLING):
                raise GraphWidgetError(
                    f"trace cannot follow the shuffle at {recording.sources.of_error(error)}. "
                    "Make its generator with np.random.default_rng, or before the call."
                ) from None
            if not call.keep_errors or isinstance(error, GraphWidgetError):
                raise
            _fail(recording, recorder, error)
    if not recording.graph.nodes:
        raise InvalidValueError(
            f"{call.name} used no array of NumPy, PyTorch, JAX, MLX, Paddle or MindSpore. "
            "For another engine, see register_adapter."
        )
    return recording.finish()


def _run(call: Call, recording: Recording, recorder: Recorder, undo: ExitStack) -> None:
    def adopt_argument(name: str, argument: Any) -> Any:
        kind: Kind = "parameter" if name in WEIGHT_ARGUMENTS else "input"

        def adopt(path: str, item: Any) -> Any:
            if not is_result(item):
                return item
            traced = recorder.adopt(kind, path, real_of(item))
            recorder.value_of(traced)
            return traced

        return replace_named_leaves(argument, _is_array_or_closed, adopt, name)

    arguments = {name: adopt_argument(name, value) for name, value in call.named_arguments()}
    undo.callback(np.random.set_state, np.random.get_state())
    undo.callback(random.setstate, random.getstate())
    for variable in reachable([call.fn, arguments], is_array):
        _stand_in_for(variable, recorder, undo)
    fn = call.fn
    if type(fn) is functools.partial:
        args = [_with_stand_ins(recorder, name, arg) for name, arg in by_name(fn.func, fn.args)]
        fn = functools.partial(fn.func, *args, **fn.keywords)
    # A generator that has no stand-in would shuffle the rows of one into copies of each other.
    undo.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("error", _SHUFFLING)
    recorder.stack.base = sys._getframe()
    result = call.run(traced_name(recorder, fn), lambda name, _: arguments[name])
    for name, array in outputs_of(result, lambda a: is_result(a) or type(a) is float):
        if is_result(array) or recorder.knows(array):
            recording.graph._add_output(recorder.value_of(array), name)


def _stand_in_for(variable: Variable, recorder: Recorder, undo: ExitStack) -> None:
    name, value, _ = variable
    if is_traced(value) and value._recorder is recorder:
        return
    if isinstance(value, np.random.Generator):
        undo.callback(setattr, value.bit_generator, "state", value.bit_generator.state)
    elif isinstance(value, np.random.RandomState):
        undo.callback(value.set_state, value.get_state())
    if is_array(value) or isinstance(value, tuple):
        _swap(variable, _with_stand_ins(recorder, name, value), undo)
    elif not isinstance(value, type):
        recorder.stack.object_names.setdefault(id(value), name)
        _swap(variable, traced_name(recorder, value), undo)


def _swap(variable: Variable, new: Any, undo: ExitStack) -> None:
    if new is not variable.value:
        variable.swap(new, undo)


def _with_stand_ins(recorder: Recorder, name: str, value: Any) -> Any:
    """An array or nested tuples of them. What is mutable has variables of its own."""

    def adopt(path: str, item: Any) -> Any:
        if not is_array(item):
            return item
        kind: Kind = "parameter" if item.dtype.kind in "fc" else "constant"
        return recorder.adopt(kind, path or "constant", real_of(item))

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


def _fail(recording: Recording, recorder: Recorder, error: Exception) -> None:
    if recorder.failed is not None and recorder.failed[0] is error:
        recording.fail(recorder.failed[1](), error)
    else:
        recording.fail_outside_ops(error, ())
