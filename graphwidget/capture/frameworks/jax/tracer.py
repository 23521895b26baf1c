"""A JAX trace whose tracers hold real arrays, so that Python may branch on their values."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core, source_info_util

from graphwidget.capture.core.tape import Slot, Tape
from graphwidget.capture.frameworks.jax import compat, equations
from graphwidget.capture.frameworks.jax.interpreter import Interpreter, Op, Place


def _forwarded(name: str) -> property:
    return property(lambda tracer: getattr(tracer.slot.array, name))


class ValueTracer(jax.core.Tracer):  # type: ignore[type-arg]
    def __init__(self, trace: "RecordingTrace", slot: Slot) -> None:
        self._trace = trace
        self._type = jax.typeof(slot.array)
        self.slot = slot

    @property
    def aval(self) -> Any:  # type: ignore[override]
        """Up to JAX 0.9 the base class has this property, with no setter."""
        return self._type

    def to_concrete_value(self) -> Any:
        return self.slot.array

    def full_lower(self) -> Any:
        """One that the function stored somewhere goes on working as its array."""
        return self.slot.array if self._trace.interpreter is None else self

    def block_until_ready(self) -> "ValueTracer":
        return self

    def _leave(self) -> Any:
        self._trace.note_exit(self.slot)
        return np.asarray(self.slot.array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:  # type: ignore[override]
        return np.array(self._leave(), dtype)

    def __float__(self) -> float:
        return float(self._leave())

    def __complex__(self) -> complex:
        return complex(self._leave())

    def item(self, *index: int) -> Any:
        return self._leave().item(*index)

    def tolist(self) -> Any:
        return self._leave().tolist()

    def __format__(self, spec: str) -> str:
        return format(self.slot.array, spec)

    def __repr__(self) -> str:
        return repr(self.slot.array)

    device = _forwarded("device")
    devices = _forwarded("devices")
    sharding = _forwarded("sharding")


class RecordingTrace(jax.core.Trace):
    def __init__(self, interpreter: Interpreter, tape: Tape | None) -> None:
        super().__init__()
        self.interpreter: Interpreter | None = interpreter
        self._tape = tape

    def close(self) -> None:
        self.interpreter = self._tape = None

    def note_exit(self, slot: Slot) -> None:
        if self.interpreter is not None and slot.value is not None:
            self.interpreter.session.note_exit(slot.value)

    def wrap(self, slot: Slot) -> Any:
        return slot.array if slot.value is None else ValueTracer(self, slot)

    def stage_value(self, value: Any) -> Any:
        assert self.interpreter is not None
        slot = self.interpreter.leaves.slot_of(value)
        with jax.core.eval_context():
            return jax.numpy.asarray(value) if slot.value is None else self.wrap(slot)

    def process_primitive(
        self, primitive: core.Primitive, args: Sequence[Any], params: Any, /
    ) -> Any:
        outputs = self._interpret(
            args, lambda run, inputs, place: run.apply(Op(primitive, params, inputs, place))
        )
        return outputs if primitive.multiple_results else outputs[0]

    def process_call(self, primitive: core.Primitive, fun: Any, args: Any, params: Any, /) -> Any:
        return self._stage(args, lambda t, xs: t.process_call(primitive, fun, xs, params))

    def process_map(self, primitive: core.Primitive, fun: Any, args: Any, params: Any, /) -> Any:
        """`pmap`, up to JAX 0.7."""
        return self._stage(args, lambda t, xs: t.process_map(primitive, fun, xs, params))

    def process_custom_jvp_call(self, primitive: core.Primitive, *rest: Any, **params: Any) -> Any:
        *rules, args = rest
        return self._stage(
            args, lambda t, xs: t.process_custom_jvp_call(primitive, *rules, xs, **params)
        )

    def process_custom_vjp_call(self, primitive: core.Primitive, *rest: Any, **params: Any) -> Any:
        *rules, args = rest
        return self._stage(
            args, lambda t, xs: t.process_custom_vjp_call(primitive, *rules, xs, **params)
        )

    def process_shard_map(
        self, primitive: core.Primitive, fun: Any, args: Any, **params: Any
    ) -> Any:
        return self._stage(args, lambda t, xs: t.process_shard_map(primitive, fun, xs, **params))

    def _stage(self, args: Sequence[Any], process: Callable[[Any, list[Any]], Any]) -> Any:
        """Let JAX make an equation of a primitive that takes Python functions."""
        produced = []

        def staged(*tracers: Any) -> list[Any]:
            produced.append(process(compat.find_top_trace(()), list(tracers)))
            return list(produced[0])

        jaxpr = jax.make_jaxpr(staged)(*args)
        outputs = self._interpret(args, lambda run, xs, place: run.evaluate(jaxpr, xs, place))
        # The result of a shard_map knows its own tree.
        return produced[0].update(outputs) if hasattr(produced[0], "update") else outputs

    def _interpret(
        self, args: Sequence[Any], work: Callable[[Interpreter, list[Slot], Place], list[Slot]]
    ) -> list[Any]:
        interpreter = self.interpreter
        assert interpreter is not None
        scopes = equations.scopes_of(source_info_util.current_name_stack())
        place = Place(scopes, interpreter.session.sources.here(), self._tape)
        with jax.core.eval_context(), source_info_util.reset_name_stack():
            inputs = [interpreter.leaves.slot_of(arg) for arg in args]
            return [self.wrap(slot) for slot in work(interpreter, inputs, place)]
