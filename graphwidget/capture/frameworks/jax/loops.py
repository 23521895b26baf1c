"""One iteration of a `scan` or `while`, to stand for the loop's body.

It is the last one, unless the loop's result is not finite: then it is the one where that began.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from graphwidget.capture.frameworks.jax.compat import scan_counts
from graphwidget.capture.frameworks.jax.equations import is_floating


class Iteration(NamedTuple):
    number: int
    """Counted from 1, in the order of running."""
    total: int
    arguments: list[Any]
    """The carry, then for a scan its slices."""


def scan_iteration(params: dict[str, Any], arrays: list[Any], seek: bool) -> Iteration:
    start, carried = scan_counts(params)
    end = start + carried
    consts, carry, stacked = arrays[:start], arrays[start:end], arrays[end:]
    body, length = core.jaxpr_as_fun(params["jaxpr"]), params["length"]

    def step(state: Any, slices: list[Any]) -> Any:
        carry, chosen = state
        results = body(*consts, *carry, *slices)
        return (results[: len(carry)], _choose(chosen, [*carry, *slices], results, seek)), None

    blank = [*carry, *(array[0] for array in stacked)]
    state = (carry, (False, 0, blank))
    (_, (_, number, arguments)), _ = lax.scan(step, state, stacked, length, params["reverse"])
    return Iteration(int(number), length, arguments)


def while_iteration(params: dict[str, Any], arrays: list[Any], seek: bool) -> Iteration:
    test_consts, consts, carry = split_while_operands(params, arrays)
    test, body = (core.jaxpr_as_fun(params[name]) for name in ("cond_jaxpr", "body_jaxpr"))

    def step(state: Any) -> Any:
        carry, total, chosen = state
        results = body(*consts, *carry)
        return results, total + 1, _choose(chosen, carry, results, seek)

    _, total, (_, number, arguments) = lax.while_loop(
        lambda state: test(*test_consts, *state[0])[0], step, (carry, 0, (False, 0, carry))
    )
    return Iteration(int(number), int(total), arguments)


def counted_while(params: dict[str, Any], total: int) -> Callable[[list[Any]], list[Any]]:
    """A `while` that is known to run `total` times, as a scan, which has a backward pass."""
    body = core.jaxpr_as_fun(params["body_jaxpr"])

    def run(arrays: list[Any]) -> list[Any]:
        _, consts, carry = split_while_operands(params, arrays)
        return list(lax.scan(lambda c, _: (body(*consts, *c), None), carry, None, total)[0])

    return run


def split_while_operands(params: dict[str, Any], operands: list[Any]) -> list[list[Any]]:
    """The constants of the condition, those of the body, and the carry."""
    start, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    return [operands[:start], operands[start:end], operands[end:]]


def _choose(chosen: Any, arguments: list[Any], results: list[Any], seek: bool) -> Any:
    settled, number, _ = chosen
    # A carry may start at infinity on purpose, as a running maximum does.
    overflowed = _any(jnp.isinf, results) & ~_any(jnp.isinf, arguments)
    broke = (_any(jnp.isnan, results) | overflowed) & seek
    return lax.cond(settled, lambda: chosen, lambda: (broke, number + 1, arguments))


def _any(test: Callable[[Any], Any], arrays: list[Any]) -> jax.Array:
    return jnp.array([False, *(test(a).any() for a in arrays if is_floating(a))]).any()
