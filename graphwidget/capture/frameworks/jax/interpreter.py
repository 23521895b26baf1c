"""Runs equations one at a time and adds a node for each."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core

from graphwidget.capture.core.failures import message_of
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.plain_values import plain
from graphwidget.capture.core.scopes import Scope, ScopeCall
from graphwidget.capture.core.session import Session
from graphwidget.capture.core.tape import UNKNOWN, Pullback, Slot, Step, Tape
from graphwidget.capture.frameworks.jax import equations
from graphwidget.capture.frameworks.jax.editing import edited
from graphwidget.capture.frameworks.jax.gradients import pull_back
from graphwidget.capture.frameworks.jax.leaves import Leaves
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node, Source, facts
from graphwidget.tensors.jax_arrays import LIBRARY

_CASTS = ("convert_element_type", "stage")


class Place(NamedTuple):
    """Where an equation stands, and what is to be had of it."""

    scopes: tuple[Scope, ...]
    source: Source | None
    tape: Tape | None
    runs: bool = True
    """False in a body that shows types alone. Its slots hold abstract values."""
    in_library: bool = False
    """JAX caches its own functions' jaxprs, whose source lines are those of an earlier caller."""

    def inside(self, scope: Scope) -> "Place":
        return self._replace(scopes=(*self.scopes, scope))


class Op(NamedTuple):
    primitive: core.Primitive
    params: dict[str, Any]
    inputs: list[Slot]
    place: Place
    types: Sequence[Any] = ()
    """The abstract results, which an op that does not run needs."""

    def run(self, arrays: list[Any]) -> list[Any]:
        return equations.bind(self.primitive, arrays, self.params)

    @property
    def arrays(self) -> list[Any]:
        return [slot.array for slot in self.inputs]


class _EquationCall(OpCall):
    def __init__(self, name: str, op: Op) -> None:
        super().__init__(name, source=op.place.source, where=op.place.scopes)
        self._op = op

    def describe(self) -> None:
        slots = self._op.inputs
        self.inputs = [slot.value for slot in slots if slot.value is not None]
        literals = {
            f"arg{position}": plain(LIBRARY.to_numpy(slot.array)[()])
            for position, slot in enumerate(slots)
            if slot.value is None
        }
        self.attrs = {**literals, **equations.attrs_of(self._op.params)}


Handler = Callable[["Interpreter", Op], list[Slot]]


class Interpreter:
    def __init__(self, session: Session, leaves: Leaves, handlers: dict[str, Handler]) -> None:
        self.session = session
        self.leaves = leaves
        self._handlers = handlers

    def apply(self, op: Op) -> list[Slot]:
        name = op.primitive.name
        if op.primitive.ref_primitive or any(map(_is_ref, op.inputs)):
            raise GraphWidgetError(
                f"trace cannot follow mutable references (jax.Ref), which {name!r} uses. "
                "Pass their values in and return the new ones instead."
            )
        if name in _CASTS and op.inputs[0].value is None and op.place.runs:
            return [Slot(None, *op.run(op.arrays))]
        if name in _CASTS and op.inputs[0].value is None:
            return op.inputs
        if name == "stage" or (name in _CASTS and _casts_nothing(op)):
            return op.inputs
        handle = self._handlers.get(name, Interpreter.apply_whole)
        outputs: list[Slot] = self.session.run_op(_EquationCall(name, op), lambda: handle(self, op))
        if self.session.edits is not None and op.place.runs:
            outputs = [edited(self.session, slot, op.place.tape) for slot in outputs]
        return outputs

    def apply_whole(self, op: Op) -> list[Slot]:
        return self.add_op(op.primitive.name, op, self.results(op), self.outline_bodies(op))

    def results(self, op: Op) -> list[Any]:
        return op.run(op.arrays) if op.place.runs else list(op.types)

    def evaluate(self, jaxpr: Any, arguments: Sequence[Slot], place: Place) -> list[Slot]:
        """Apply each equation of a closed jaxpr."""
        consts = [self.leaves.slot_of(const) for const in jaxpr.consts]
        program = jaxpr.jaxpr
        slots = dict(zip([*program.constvars, *program.invars], [*consts, *arguments], strict=True))
        last_use = {v: e for e in program.eqns for v in e.invars if isinstance(v, core.Var)}
        last_use.update({v: None for v in program.outvars if isinstance(v, core.Var)})

        def read(atom: Any) -> Slot:
            return self.leaves.slot_of(atom.val) if isinstance(atom, core.Literal) else slots[atom]

        for equation in program.eqns:
            here = place._replace(
                scopes=place.scopes + equations.scopes_of(equation.source_info.name_stack)
            )
            if not place.in_library:
                source = equations.source_of(equation, self.session.sources)
                here = here._replace(source=source or place.source)
            inputs = [read(atom) for atom in equation.invars]
            types = [var.aval for var in equation.outvars]
            with equation.ctx.manager:
                outputs = self.apply(Op(equation.primitive, equation.params, inputs, here, types))
            slots.update(zip(equation.outvars, outputs, strict=True))
            for atom in equation.invars:
                if isinstance(atom, core.Var) and last_use[atom] is equation:
                    slots.pop(atom, None)
        return [read(atom) for atom in program.outvars]

    def add_op(
        self,
        name: str,
        op: Op,
        results: Sequence[Any],
        bodies: Sequence[ScopeCall] = (),
        attrs: dict[str, Any] | None = None,
        pullback: Pullback | None = None,
    ) -> list[Slot]:
        """Add the node of an op that has run, and its step on the tape."""
        captured = [self.leaves.slot_of(a) for a in equations.captured_arrays(op.params)]
        captured = [slot for slot in captured if slot.value is not None]
        inputs = [*op.inputs, *captured]
        node = self.add_node(name, op._replace(inputs=inputs), results, bodies, attrs)
        flows = name != "stop_gradient" and any(slot.active for slot in inputs)
        outputs = [
            Slot(value, array, flows and equations.is_floating(array))
            for value, array in zip(node.outputs, results, strict=False)
        ]
        if op.place.tape is not None and any(slot.active for slot in outputs):
            pull = pullback or (lambda cotangents: self.pull_back(op, op.run, cotangents))
            lost = [UNKNOWN] * len(captured)
            op.place.tape.steps.append(Step(node, inputs, outputs, lambda c: [*pull(c), *lost]))
            if any(slot.active for slot in captured):
                self.session.note(
                    f"An array that a function inside {node.name} closes over has no gradient. "
                    "Pass it as an argument to get one."
                )
        return outputs

    def add_node(
        self,
        name: str,
        op: Op,
        results: Sequence[Any],
        bodies: Sequence[ScopeCall] = (),
        attrs: dict[str, Any] | None = None,
    ) -> Node:
        call = _EquationCall(name, op)
        call.describe()
        call.attrs = {**(call.attrs or {}), **(attrs or {})}
        node = self.session.add_op(call, [self.session.hold(result) for result in results])
        for value in node.outputs:
            facts.INFERRED.set(value, not op.place.runs)
        self.session.scopes.attach_bodies(node, bodies)
        return node

    def pull_back(
        self, op: Op, run: Callable[[list[Any]], list[Any]], cotangents: list[Any]
    ) -> list[Any]:
        if not any(slot.active for slot in op.inputs):
            return [None] * len(op.inputs)
        try:
            return pull_back(run, op.inputs, cotangents)
        except (NotImplementedError, ValueError) as error:
            if op.primitive.name.startswith("custom_"):
                call = _EquationCall(op.primitive.name, op)
                call.describe()
                self.session.failures.note(error, call)
                raise
            self.session.note(
                f"JAX cannot differentiate {op.primitive.name}, so the values before it have no "
                f"gradient ({message_of(error).splitlines()[0]})"
            )
            return [UNKNOWN] * len(op.inputs)

    def body(
        self,
        label: str,
        jaxpr: Any,
        outer: Sequence[Slot],
        own: Sequence[tuple[str, Any]],
        place: Place,
    ) -> tuple[ScopeCall, list[Slot], list[Slot]]:
        """Evaluate a body on outer values followed by arguments of its own.

        Returns its call, the slots of its own arguments, and those that it returns.
        """
        place = place.inside(Scope(label))
        body = self.session.scopes.resolve(place.scopes)
        body.is_body = True
        arguments = []
        for name, array in own:
            value = self.session.add_leaf("input", name, array)
            facts.INFERRED.set(value, not place.runs)
            body.members.append(value.producer)
            arguments.append(Slot(value, array, equations.is_floating(array)))
        returned = self.evaluate(jaxpr, [*outer, *arguments], place)
        body.returned = [slot.value for slot in returned if slot.value is not None]
        return body, arguments, returned

    def outline_bodies(self, op: Op) -> list[ScopeCall]:
        """The bodies of an op that is run as a whole, with types alone."""
        bodies = []
        for label, jaxpr in equations.bodies_in(op.params):
            if not equations.is_library_function(jaxpr) or op.primitive.name == "shard_map":
                own = [(f"arg{i}", aval) for i, aval in enumerate(jaxpr.in_avals)]
                place = op.place._replace(tape=None, runs=False)
                name = f"{op.primitive.name}_{label}"
                bodies.append(self.body(name, jaxpr, (), own, place)[0])
                self.session.note(f"The body of a {op.primitive.name} shows types, not values.")
        return bodies


def _casts_nothing(op: Op) -> bool:
    """`jnp.asarray` of a tracer binds a cast to the type that it already has."""
    array, params = op.inputs[0].array, op.params
    before = getattr(array, "dtype", None), getattr(array, "weak_type", None)
    return params.get("sharding") is None and before == (params["new_dtype"], params["weak_type"])


def _is_ref(slot: Slot) -> bool:
    return not isinstance(slot.array, jax.Array | np.ndarray) and "Ref" in type(slot.array).__name__
