"""`trace` for MLX: wraps the library, runs the function, then walks the tape backwards."""

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import mlx.core as mx

from graphwidget.capture.call import Call
from graphwidget.capture.containers import leaves, outputs_of
from graphwidget.capture.mlx_modules.interception import intercept, stand_in
from graphwidget.capture.mlx_modules.recorder import Recorder, is_array, is_floating, seed_of
from graphwidget.capture.module_calls import ModuleCalls
from graphwidget.capture.op_recording import WEIGHT_ARGUMENTS, Recording
from graphwidget.capture.scopes import Scope
from graphwidget.capture.tape import Tape
from graphwidget.capture.variables import reachable
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Kind, Value
from graphwidget.tensors.mlx_arrays import LIBRARY


def trace(call: Call) -> Graph:
    with ExitStack() as undo:
        return _Trace(call, undo).run()


def _is_module(item: Any) -> bool:
    nn = sys.modules.get("mlx.nn")
    return nn is not None and isinstance(item, nn.Module)


class _Trace:
    def __init__(self, call: Call, undo: ExitStack) -> None:
        self._call = call
        self._undo = undo
        self._recording = Recording(call, LIBRARY, "mlx")
        self._tape = Tape(self._recording, mx.add)
        self._recorder = Recorder(self._recording, self._tape if call.backward else None, undo)
        self._left: tuple[BaseException, list[Scope]] | None = None
        undo.callback(mx.random.seed, seed_of(mx.random.state[0]))

    def run(self) -> Graph:
        try:
            self._forward_and_back()
        except Exception as error:
            if not self._call.keep_errors or isinstance(error, GraphWidgetError):
                raise
            failed, left = self._recorder.failed, self._left
            if failed is not None and failed[0] is error:
                self._recording.fail(failed[1](), error)
            else:
                self._recording.fail_outside_ops(error, left[1] if left else ())
        finally:
            self._recorder.close()
        return self._recording.finish()

    def _forward_and_back(self) -> None:
        call, recorder, graph = self._call, self._recorder, self._recording.graph
        with ExitStack() as wrapping:
            with recorder.paused():
                fn = self._prepare(wrapping)
            result = fn(*call.args, **call.kwargs)
            call = dataclasses.replace(call, backward=stand_in(recorder, call.backward))
            loss = call.loss_of(result, is_array) if call.backward else None
        with recorder.paused():
            for name, array in outputs_of(result, is_array):
                graph._add_output(self._value_of(array), name)
            if loss is None:
                return
            if self._value_of(loss) not in graph.outputs:
                graph._add_output(self._value_of(loss), "loss")
            self._tape.accumulate(recorder.slot_of(loss), mx.ones_like(loss))
            self._tape.unwind(lambda grad: bool(mx.isfinite(grad).all()))
            for slot in recorder.leaves:
                self._tape.store(slot)

    def _prepare(self, wrapping: ExitStack) -> Any:
        """Name the user's arrays, wrap what the function will call, and return what to call."""
        call, recorder = self._call, self._recorder
        fn = stand_in(recorder, call.fn)
        named = [("", getattr(call.fn, "__self__", call.fn))]
        for name, argument in call.named_arguments():
            kind: Kind = "parameter" if name in WEIGHT_ARGUMENTS else "input"
            for path, item in leaves(argument, lambda x: is_array(x) or _is_module(x), name):
                named.append((path, item))
                if is_array(item):
                    recorder.announce(kind, path, item)
                    recorder.slot_of(item)
        variables = reachable([fn, call.backward, call.args, call.kwargs], is_array)
        named += [(name, value) for name, value, _ in variables]
        modules = [(name, item) for name, item in named if _is_module(item)]
        for name, module in modules:
            self._adopt(name, module)
        for variable in variables:
            if is_array(variable.value):
                kind = "parameter" if is_floating(variable.value) else "constant"
                recorder.announce(kind, variable.name or "constant", variable.value)
            elif (wrapped := stand_in(recorder, variable.value)) is not variable.value:
                variable.swap(wrapped, wrapping)
        intercept(recorder, wrapping)
        calls = ModuleCalls(
            self._recording, lambda m: m.named_modules(), self._enter, self._values_in, wrapping
        )
        for name, module in modules:
            calls.watch(name, module)
        return fn

    def _adopt(self, name: str, module: Any) -> None:
        """Name a module's arrays, and arrange to put back any that the call replaces."""
        trained = {id(array) for _, array in leaves(module.trainable_parameters(), is_array)}
        for path, array in leaves(module, is_array, name):
            self._recorder.announce(
                "parameter" if id(array) in trained else "constant", path, array
            )
        self._undo.callback(module.update, module.parameters())

    @contextmanager
    def _enter(self, scope: Scope) -> Iterator[None]:
        scopes = self._recorder.scopes
        scopes.append(scope)
        try:
            yield
        except Exception as error:
            if self._left is None or self._left[0] is not error:
                self._left = error, list(scopes)
            raise
        finally:
            scopes.pop()

    def _values_in(self, result: Any) -> list[Value]:
        if not self._recorder.is_following():
            return []
        with self._recorder.paused():
            return [self._value_of(array) for _, array in leaves(result, is_array)]

    def _value_of(self, array: Any) -> Value:
        value = self._recorder.slot_of(array).value
        assert value is not None
        return value
