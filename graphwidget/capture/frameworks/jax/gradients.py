"""The backward pass of one equation, by JAX's own rules."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero

from graphwidget.capture.core.tape import Slot
from graphwidget.tensors.jax_arrays import LIBRARY


def pull_back(
    run: Callable[[list[Any]], list[Any]], inputs: Sequence[Slot], cotangents: list[Any]
) -> list[Any]:
    """The gradient that `run` sends to each input, or None where it sends none.

    `jax.vjp` would return zeros there, and an infinite slope upstream would make NaN of them.
    """
    active = [i for i, slot in enumerate(inputs) if slot.active]
    reached = [i for i, cotangent in enumerate(cotangents) if cotangent is not None]
    grads: list[Any] = [None] * len(inputs)

    @jax.custom_vjp
    def tap(*arrays: Any) -> tuple[Any, ...]:
        return arrays

    def receive(_: None, received: tuple[Any, ...]) -> tuple[None, ...]:
        for i, grad in zip(active, received, strict=True):
            grads[i] = None if isinstance(grad, SymbolicZero) else grad
        return (None,) * len(active)

    tap.defvjp(lambda *args: (tuple(a.value for a in args), None), receive, symbolic_zeros=True)

    def tapped(*arrays: Any) -> list[Any]:
        replaced = dict(zip(active, tap(*arrays), strict=True))
        results = run([replaced.get(i, slot.array) for i, slot in enumerate(inputs)])
        return [results[i] for i in reached]

    _, vjp = jax.vjp(tapped, *(inputs[i].array for i in active))
    vjp([cotangents[i] for i in reached])
    return grads


def is_finite(array: Any) -> bool:
    return not LIBRARY.has_numbers(array) or bool(np.isfinite(LIBRARY.to_numpy(array)).all())
