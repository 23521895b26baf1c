"""The equations that hold other jaxprs: calls, custom rules, branches and loops."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from graphwidget.capture.core.scopes import Scope
from graphwidget.capture.core.tape import Slot, Step
from graphwidget.capture.frameworks.jax import compat, equations, loops
from graphwidget.capture.frameworks.jax.gradients import is_finite
from graphwidget.capture.frameworks.jax.interpreter import Handler, Interpreter, Op, Place
from graphwidget.capture.frameworks.jax.static_arguments import static_arguments

_ITERATION_NOTE = (
    "A loop's body shows one iteration, which the loop's attribute 'body shows' names: the last, "
    "or the one where a NaN or Inf began. Values read from outside show the whole loop's gradient."
)


def _call(interpreter: Interpreter, op: Op) -> list[Slot]:
    """A user's `jit` or `remat` is a cluster. A function of JAX, like `where`, is one op."""
    [(_, jaxpr)] = equations.bodies_in(op.params)
    name = str(op.params.get("name") or equations.function_name(jaxpr))
    place = op.place
    if _is_builtin(jaxpr) and op.primitive.name in ("jit", "pjit"):
        if not compat.is_inlined(op.params):
            name = name.strip("<>").lstrip("_")
            attrs = static_arguments(name, jaxpr)
            return interpreter.add_op(name, op, interpreter.results(op), attrs=attrs)
        place = place._replace(in_library=True)
    elif not compat.is_inlined(op.params):
        place = place.inside(Scope(name.strip("<>"), op.primitive.name.rstrip("2")))
    inputs = _placed(interpreter, op.inputs, op.params.get("in_shardings"), op.place)
    outputs = interpreter.evaluate(jaxpr, inputs, place)
    outputs = _placed(interpreter, outputs, op.params.get("out_shardings"), place)
    if place.scopes != op.place.scopes:
        returned = [slot.value for slot in outputs if slot.value is not None]
        interpreter.session.note_return(place.scopes[-1].call, returned)
    return outputs


def _is_builtin(jaxpr: Any) -> bool:
    """Whether JAX itself defines the function, and it runs none of the user's code."""
    if not equations.is_jax_function(jaxpr):
        return False
    return not any(equation.primitive.name == "shard_map" for equation in jaxpr.eqns)


def _placed(
    interpreter: Interpreter, slots: list[Slot], shardings: Sequence[Any] | None, place: Place
) -> list[Slot]:
    """Move arrays as a `jit` with `in_shardings` or `out_shardings` does."""
    placed = list(slots)
    for i, sharding in enumerate(shardings or ()):
        if not place.runs or not isinstance(sharding, jax.sharding.Sharding):
            continue
        array = slots[i].array
        if not (
            equations.is_spread(array) and array.sharding.is_equivalent_to(sharding, array.ndim)
        ):
            move = jax.make_jaxpr(lambda x, to=sharding: jax.device_put(x, to))(array)
            [placed[i]] = interpreter.evaluate(move, [slots[i]], place._replace(in_library=True))
    return placed


def _custom(interpreter: Interpreter, op: Op) -> list[Slot]:
    """One op, differentiated by its own rule. That rule gives the ops inside no gradient."""
    [(_, jaxpr)] = equations.bodies_in(op.params)
    name = equations.function_name(jaxpr)
    if equations.is_library_function(jaxpr):
        return interpreter.add_op(name, op, interpreter.results(op))
    rule = "custom_vjp" if "vjp" in op.primitive.name else "custom_jvp"
    body, _, returned = interpreter.body(name, jaxpr, op.inputs, (), op.place._replace(tape=None))
    body.class_name = rule
    results = _arrays(returned) if op.place.runs else op.types
    return interpreter.add_op(name, op, results, [body], {"rule": rule})


def _cond(interpreter: Interpreter, op: Op) -> list[Slot]:
    """The branch that is taken has values and gradients, and the others have types."""
    branches = list(equations.bodies_in(op.params))
    taken = min(max(int(op.inputs[0].array), 0), len(branches) - 1) if op.place.runs else None
    bodies = []
    chosen: list[Slot] = []
    for index, (label, jaxpr) in enumerate(branches):
        place = op.place if index == taken else _outline(op.place)
        body, _, returned = interpreter.body(label, jaxpr, op.inputs[1:], (), place)
        bodies.append(body)
        chosen = returned if index == taken else chosen
    if taken is None:
        return interpreter.add_op("cond", op, op.types, bodies)
    node = interpreter.add_node("cond", op, _arrays(chosen), bodies, {"taken": branches[taken][0]})
    pairs = zip(node.outputs, _arrays(chosen), chosen, strict=False)
    outputs = [Slot(value, array, slot.active) for value, array, slot in pairs]
    if op.place.tape is not None:
        op.place.tape.steps.append(Step(None, chosen, outputs, lambda cotangents: cotangents))
    return outputs


def _scan(interpreter: Interpreter, op: Op) -> list[Slot]:
    params, results = op.params, interpreter.results(op)
    count, carried = compat.scan_counts(params)
    shown = None
    if params["length"] and _can_repeat(interpreter, op):
        shown = loops.scan_iteration(params, op.arrays, not all(map(is_finite, results)))
    last = 0 if params["reverse"] else -1

    def of_last(cotangents: list[Any]) -> list[Any]:
        stacked = (None if c is None else c[last] for c in cotangents[carried:])
        return [*cotangents[:carried], *stacked]

    body = _LoopBody(interpreter, op, shown)
    body.add("scan_body", params["jaxpr"], op.inputs[:count], carried)
    return body.add_loop(results, op.run, of_last)


def _while(interpreter: Interpreter, op: Op) -> list[Slot]:
    params, results = op.params, interpreter.results(op)
    test_consts, consts, carry = loops.split_while_operands(params, op.inputs)
    shown = None
    run: Callable[[list[Any]], list[Any]] = op.run
    # Under vmap each element stops on its own, so there is no one last iteration.
    if not params["cond_jaxpr"].out_avals[0].shape and _can_repeat(interpreter, op):
        shown = loops.while_iteration(params, op.arrays, not all(map(is_finite, results)))
        run = loops.counted_while(params, shown.total)
    body = _LoopBody(interpreter, op, shown if shown and shown.total else None)
    body.add("while_cond", params["cond_jaxpr"], test_consts, len(carry))
    body.add("while_body", params["body_jaxpr"], consts, len(carry))
    return body.add_loop(results, run, lambda cotangents: cotangents)


class _LoopBody:
    """The bodies of a loop, on the arguments of one iteration if there is one to show."""

    def __init__(self, interpreter: Interpreter, op: Op, shown: loops.Iteration | None) -> None:
        self._interpreter = interpreter
        self._op = op
        self._shown = shown
        self._bodies: list[Any] = []
        is_last = shown is not None and shown.number == shown.total
        self._tape = op.place.tape.inner() if op.place.tape and is_last else None
        self._arguments: list[Slot] = []
        self._returned: list[Slot] = []

    def add(self, label: str, jaxpr: Any, consts: list[Slot], carried: int) -> None:
        place = self._op.place._replace(tape=self._tape)
        arrays = self._shown.arguments if self._shown else jaxpr.in_avals[len(consts) :]
        names = [f"carry.{i}" if i < carried else f"x.{i - carried}" for i in range(len(arrays))]
        # Fresh slots, so that this iteration's share is not added to the whole loop's gradient.
        outer = [Slot(slot.value, slot.array) for slot in consts]
        with self._interpreter.leaves.frozen():
            body, self._arguments, self._returned = self._interpreter.body(
                label,
                jaxpr,
                outer,
                list(zip(names, arrays, strict=True)),
                place if self._shown else _outline(place),
            )
        self._bodies.append(body)

    def add_loop(
        self,
        results: list[Any],
        run: Callable[[list[Any]], list[Any]],
        of_last: Callable[[list[Any]], list[Any]],
    ) -> list[Slot]:
        op, tape, shown = self._op, self._tape, self._shown

        def pullback(cotangents: list[Any]) -> list[Any]:
            if tape is not None:
                for slot, cotangent in zip(self._returned, of_last(cotangents), strict=True):
                    tape.accumulate(slot, cotangent)
                tape.unwind(is_finite)
                for slot in self._arguments:
                    tape.store(slot)
            return self._interpreter.pull_back(op, run, cotangents)

        shows = f"iteration {shown.number} of {shown.total}" if shown else "types only"
        if shown:
            self._interpreter.session.note(_ITERATION_NOTE)
        return self._interpreter.add_op(
            op.primitive.name, op, results, self._bodies, {"body shows": shows}, pullback
        )


def _can_repeat(interpreter: Interpreter, op: Op) -> bool:
    """Reaching one iteration means running the loop again."""
    if not op.place.runs:
        return False
    has_effects = any(body.effects for _, body in equations.bodies_in(op.params))
    if has_effects or any(map(equations.is_spread, op.arrays)):
        interpreter.session.note(
            "The body of a loop with side effects or sharded operands shows types, not values."
        )
        return False
    return True


def _outline(place: Place) -> Place:
    return place._replace(tape=None, runs=False)


def _arrays(slots: list[Slot]) -> list[Any]:
    return [slot.array if slot.value else jax.numpy.asarray(slot.array) for slot in slots]


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("jit", "pjit", "closed_call", "call", "remat2", "checkpoint"), _call),
    **dict.fromkeys(("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"), _custom),
    "cond": _cond,
    "scan": _scan,
    "while": _while,
}
