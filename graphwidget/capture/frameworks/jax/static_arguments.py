"""The axis that one of JAX's own functions was given. A jaxpr keeps it only in its equations."""

from collections.abc import Iterator
from typing import Any

from graphwidget.capture.frameworks.jax.equations import bodies_in

UNKNOWN = "unknown"

_ALONG_AXIS = """
    take take_along_axis cumsum cumprod cumulative_sum var std nanvar nanstd nanmean nansum nanprod
    nanmax nanmin median nanmedian norm vector_norm count_nonzero average mean sum prod logsumexp
    sort argsort flip roll_static roll_dynamic softmax log_softmax standardize one_hot diagonal
    fft ifft rfft irfft
"""
_NAMES = frozenset(_ALONG_AXIS.split())
_REDUCTIONS = ("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_or", "reduce_and")
_PARAMETERS = {
    **dict.fromkeys(_REDUCTIONS, "axes"),
    **dict.fromkeys(("cumsum", "cumprod"), "axis"),
    **dict.fromkeys(("sort", "concatenate"), "dimension"),
    "rev": "dimensions",
}


def static_arguments(name: str, jaxpr: Any) -> dict[str, Any]:
    """As attributes. An axis that cannot be told is `UNKNOWN`, lest it be taken for the default."""
    if name == "pad":
        pads = [e.params["padding_config"] for e in _flat(jaxpr) if e.primitive.name == "pad"]
        widths = (
            tuple((int(low), int(high)) for low, high, _ in pads[0]) if len(pads) == 1 else None
        )
        return {"pad_width": widths or UNKNOWN}
    if name not in _NAMES or not jaxpr.in_avals:
        return {}
    rank = jaxpr.in_avals[0].ndim
    found = {axes for e in _flat(jaxpr) if (axes := _axes_of(name, e, rank)) is not None}
    if len(found) != 1 or name == "diagonal":
        return {"axis": UNKNOWN}
    axes = tuple(map(int, found.pop()))
    return {"axis": axes[0] if len(axes) == 1 else axes}


def _axes_of(name: str, equation: Any, rank: int) -> tuple[Any, ...] | None:
    primitive, params = equation.primitive.name, equation.params
    if name == "one_hot":
        return (params["dimension"],) if primitive == "iota" else None
    if not equation.invars or equation.invars[0].aval.ndim != rank:
        return None
    if name.startswith("take"):
        numbers = params["dimension_numbers"] if primitive == "gather" else None
        return None if numbers is None else tuple(numbers.start_index_map)
    if name.endswith("fft"):  # Any other axis is first moved to the end.
        return {"fft": (rank - 1,), "transpose": ()}.get(primitive)
    given = params.get(_PARAMETERS.get(primitive))
    return given if given is None or isinstance(given, tuple) else (given,)


def _flat(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for _, body in bodies_in(equation.params):
            yield from _flat(body)
