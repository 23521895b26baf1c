"""`trace` for MLX: wraps the library, runs the function, then walks the tape backwards."""

import dataclasses
import sys
from typing import Any

import mlx.core as mx

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import leaves
from graphwidget.capture.core.introspection import reachable
from graphwidget.capture.core.module_calls import ModuleCalls
from graphwidget.capture.core.recorder import WEIGHT_ARGUMENTS, Recorder
from graphwidget.capture.core.tape import Tape
from graphwidget.capture.frameworks.mlx.compat import seed_of
from graphwidget.capture.frameworks.mlx.interception import intercept, stand_in
from graphwidget.capture.frameworks.mlx.tracker import Tracker, is_array, is_floating
from graphwidget.model import Kind, Value
from graphwidget.tensors.mlx_arrays import LIBRARY


class MlxRecorder(Recorder):
    library = LIBRARY
    packages = ("mlx",)
    timing = "Each op was evaluated alone, which MLX would not do. Backward ops are not timed."

    def prepare(self, call: Call) -> Call:
        call, session = super().prepare(call), self.session
        self._tape = Tape(session, mx.add)
        self._tracker = Tracker(session, self._tape if call.backward else None)
        session.generators.save(lambda: seed_of(mx.random.state[0]), mx.random.seed)
        session.unheard = self._tracker.paused
        session.patcher.on_close(self._tracker.close)
        return dataclasses.replace(call, backward=stand_in(self._tracker, call.backward))

    def run(self, call: Call) -> Any:
        with self._tracker.paused():
            fn = self._wrap(call)
        return fn(*call.args, **call.kwargs)

    def is_array(self, item: Any) -> bool:
        return is_array(item)

    def value_of(self, array: Any) -> Value:
        with self._tracker.paused():
            value = self._tracker.slot_of(array).value
        assert value is not None
        return value

    def backward(self, loss: Any) -> None:
        self.session.hooks.close()
        with self._tracker.paused():
            self._tape.accumulate(self._tracker.slot_of(loss), mx.ones_like(loss))
            self._tape.unwind(lambda grad: bool(mx.isfinite(grad).all()))
            for slot in self._tracker.leaves:
                self._tape.store(slot)

    def _wrap(self, call: Call) -> Any:
        """Name the user's arrays, wrap what the function will call, and return what to call."""
        session, tracker = self.session, self._tracker
        fn = stand_in(tracker, call.fn)
        named = [("", getattr(call.fn, "__self__", call.fn))]
        for name, argument in call.named_arguments():
            kind: Kind = "parameter" if name in WEIGHT_ARGUMENTS else "input"
            for path, item in leaves(argument, lambda x: is_array(x) or _is_module(x), name):
                named.append((path, item))
                if is_array(item):
                    session.name_array(kind, path, item)
                    tracker.slot_of(item)
        variables = reachable([fn, call.backward, call.args, call.kwargs], is_array)
        named += [(name, value) for name, value, _ in variables]
        modules = [(name, item) for name, item in named if _is_module(item)]
        for name, module in modules:
            self._adopt(name, module)
        for variable in variables:
            if is_array(variable.value):
                kind = "parameter" if is_floating(variable.value) else "constant"
                session.name_array(kind, variable.name or "constant", variable.value)
            elif (wrapped := stand_in(tracker, variable.value)) is not variable.value:
                variable.swap(wrapped, session.hooks)
        intercept(tracker, session.hooks)
        calls = ModuleCalls(session, lambda module: module.named_modules(), self._values_in)
        for name, module in modules:
            calls.watch(name, module)
        return fn

    def _adopt(self, name: str, module: Any) -> None:
        """Name a module's arrays, and arrange to put back any that the call replaces."""
        trained = {id(array) for _, array in leaves(module.trainable_parameters(), is_array)}
        for path, array in leaves(module, is_array, name):
            kind: Kind = "parameter" if id(array) in trained else "constant"
            self.session.name_array(kind, path, array)
        self.session.patcher.on_close(module.update, module.parameters())

    def _values_in(self, result: Any) -> list[Value]:
        arrays = leaves(result, is_array) if self._tracker.is_following() else ()
        return [self.value_of(array) for _, array in arrays]


def _is_module(item: Any) -> bool:
    nn = sys.modules.get("mlx.nn")
    return nn is not None and isinstance(item, nn.Module)
