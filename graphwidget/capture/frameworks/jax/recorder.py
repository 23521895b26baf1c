"""`trace` for JAX: runs the function under a recording trace, then walks the tape backwards."""

import functools
import types
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphwidget.capture.core.call import Call, by_name
from graphwidget.capture.core.containers import join_path, leaves, replace_named_leaves
from graphwidget.capture.core.introspection import Variable, reachable
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.recorder import WEIGHT_ARGUMENTS, Recorder
from graphwidget.capture.core.tape import Tape
from graphwidget.capture.frameworks.jax import compat, equations
from graphwidget.capture.frameworks.jax.bodies import HANDLERS
from graphwidget.capture.frameworks.jax.flax_modules import (
    FlaxModules,
    bound_variables,
    is_nnx_object,
)
from graphwidget.capture.frameworks.jax.gradients import is_finite
from graphwidget.capture.frameworks.jax.interpreter import Interpreter
from graphwidget.capture.frameworks.jax.leaves import Leaves, is_array
from graphwidget.capture.frameworks.jax.pytrees import is_custom_node, named_arrays, path_text
from graphwidget.capture.frameworks.jax.tracebacks import failed_call
from graphwidget.capture.frameworks.jax.tracer import RecordingTrace, ValueTracer
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Graph, Kind, Value
from graphwidget.tensors.jax_arrays import LIBRARY


class JaxRecorder(Recorder):
    library = LIBRARY
    packages = equations.PACKAGES

    @classmethod
    def trace(cls, call: Call) -> Graph:
        first = cls(cls.session_for(call.name, call.max_bytes))
        graph = first.run_trace(call)
        if not first.failed_while_staging:
            return graph
        # A jitted function failed before any of it ran. Op by op, the earlier values exist.
        with jax.disable_jit():
            again = super().trace(call)
        if again.error is None:  # The fault lies in jitting the function.
            return graph
        again.notes.append("To reach the op that raised, the function was run again without jit.")
        return again

    def prepare(self, call: Call) -> Call:
        session = self.session
        self.failed_while_staging = False
        self._call = super().prepare(call)
        self._tape = Tape(session, jnp.add)
        self._leaves = Leaves(session, self._tape if call.backward else None)
        session.unheard = jax.core.eval_context
        interpreter = Interpreter(session, self._leaves, HANDLERS)
        self._trace = RecordingTrace(interpreter, self._tape if call.backward else None)
        self._flax = FlaxModules(session, self._values_in)
        session.patcher.on_close(self._trace.close)
        return call

    def run(self, call: Call) -> Any:
        hooks = self.session.hooks
        if call.keep_errors:
            filtering = jax.config.jax_traceback_filtering  # type: ignore[attr-defined]
            hooks.on_close(jax.config.update, "jax_traceback_filtering", filtering)
            jax.config.update("jax_traceback_filtering", "off")
        hooks.enter(compat.own_jit_cache())
        hooks.enter(compat.set_current_trace(self._trace))
        self._flax.follow_nnx()
        self._flax.follow_linen(call.fn)
        self._follow_outer_variables()
        given = leaves(
            (getattr(call.fn, "__self__", call.fn), call.args, call.kwargs), is_nnx_object
        )
        self._flax.clone_together([item for _, item in given])
        return call.run(self._traced_callable(call.fn), self._traced_argument)

    def is_array(self, item: Any) -> bool:
        return is_array(item)

    def outputs_of(self, result: Any) -> list[tuple[str, Any]]:
        return [(name or "output", array) for name, array in named_arrays(result)]

    def value_of(self, array: Any) -> Value:
        value = self._leaves.slot_of(array).value
        return value or self.session.add_leaf("constant", "constant", array)

    def backward(self, loss: Any) -> None:
        if not equations.is_floating(loss) or np.iscomplexobj(loss):
            raise InvalidValueError(f"The loss must be a real floating number, got {loss.dtype}.")
        self.session.hooks.close()
        # A custom rule may close over tracers, which are plain arrays from here on.
        self._trace.close()
        root = self._leaves.slot_of(loss)
        self._tape.accumulate(root, jnp.ones_like(root.array))
        self._tape.unwind(is_finite)
        for slot in self._leaves.slots:
            if slot.active and slot.grad is None:
                slot.grad = jnp.zeros_like(slot.array)
            self._tape.store(slot)

    def explain(self, error: Exception, call: OpCall) -> OpCall:
        if not self._call.keep_errors or isinstance(error, GraphWidgetError):
            return call
        name, operands, line, self.failed_while_staging = failed_call(error)
        arrays = [a for a in operands if isinstance(a, ValueTracer) or LIBRARY.has_numbers(a)]
        inputs = [slot.value for slot in map(self._leaves.slot_of, arrays) if slot.value]
        source = self.session.sources.at(*line) if line else None
        return OpCall(name, inputs, source=source, where=call.where)

    def finish(self, error: Exception | None) -> None:
        graph = self.session.graph
        results = set(graph.outputs)
        unread = (n for n in graph.nodes if n.kind == "constant" and not n.output.consumers)
        graph.editor.remove_nodes(node for node in unread if node.output not in results)
        super().finish(error)

    def _follow_outer_variables(self) -> None:
        """Name the arrays that the function closes over, and stand in for its NNX objects.

        These stay plain arrays: a jitted function would keep a tracer in its cache.
        """

        def announce(kind: Kind, name: str, array: Any) -> Any:
            self.session.name_array(kind, name, array)
            return array

        twins: dict[int, Any] = {}
        roots = [self._call.fn, self._call.backward]
        variables = reachable(roots, lambda item: is_array(item) or is_nnx_object(item))
        for name, value, _ in (Variable("", self._call.fn, None), *variables):
            for path, array in named_arrays(bound_variables(value), name):
                announce("parameter", path, array)
        self._flax.clone_together([v.value for v in variables if is_nnx_object(v.value)])
        for variable in variables:
            name, value, _ = variable
            if is_nnx_object(value) and variable.assign is not None:
                if id(value) not in twins:
                    twins[id(value)] = self._flax.copy_nnx(name, value, announce)
                variable.swap(twins[id(value)], self.session.hooks)
            elif is_array(value) or (is_custom_node(value) and not is_nnx_object(value)):
                for path, array in named_arrays(value, name):
                    kind: Kind = "parameter" if equations.is_floating(array) else "constant"
                    announce(kind, path or "constant", array)

    def _traced_callable(self, fn: Any) -> Any:
        if isinstance(fn, types.MethodType):
            return types.MethodType(fn.__func__, self._traced_callable(fn.__self__))
        if type(fn) is functools.partial:
            args = [self._traced("parameter", name, arg) for name, arg in by_name(fn.func, fn.args)]
            return functools.partial(self._traced_callable(fn.func), *args, **fn.keywords)
        return self._traced("parameter", "", fn) if is_custom_node(fn) or is_nnx_object(fn) else fn

    def _traced_argument(self, name: str, argument: Any) -> Any:
        # Beside arrays a float is a setting, and alone it is what `jax.grad(f)(2.0)` takes.
        if type(argument) is float and not named_arrays((self._call.args, self._call.kwargs)):
            argument = np.float64(argument)
        are_variables = isinstance(argument, Mapping) and "params" in argument
        are_weights = name in WEIGHT_ARGUMENTS or are_variables
        return self._traced("parameter" if are_weights else "input", name, argument)

    def _traced(self, kind: Kind, name: str, tree: Any) -> Any:
        """`tree` with a tracer for each array."""

        def tracer(kind: Kind, name: str, array: Any) -> Any:
            return self._trace.wrap(self._leaves.add(kind, name, array))

        def convert(path: str, item: Any) -> Any:
            if is_nnx_object(item):
                return self._flax.copy_nnx(path, item, tracer)
            if isinstance(item, np.integer | np.bool_):  # Likely a size or a flag.
                return item
            if is_array(item):
                return tracer(kind, path, item)
            return jax.tree_util.tree_map_with_path(
                lambda keys, leaf: self._traced(kind, join_path(path, path_text(keys)), leaf),
                item,
                is_leaf=is_nnx_object,
            )

        def stops(item: Any) -> bool:
            return is_array(item) or is_nnx_object(item) or is_custom_node(item)

        return replace_named_leaves(tree, stops, convert, name)

    def _values_in(self, result: Any) -> list[Value]:
        slots = (a.slot for _, a in named_arrays(result) if isinstance(a, ValueTracer))
        return [slot.value for slot in slots if slot.value is not None]
