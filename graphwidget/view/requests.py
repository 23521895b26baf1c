"""Answers the page's requests about tensors. Nothing in a request is trusted."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.tensors import Index, Tensor
from graphwidget.view.edit_choices import python_for
from graphwidget.view.frame import Frame
from graphwidget.view.inspector import slices
from graphwidget.view.inspector.labels import Labels, token_texts
from graphwidget.view.inspector.meanings import encode_meanings
from graphwidget.view.profile import profile
from graphwidget.view.variable_names import name_of
from graphwidget.view.wire.costs import encode_costs
from graphwidget.view.wire.packet import wire_array, wire_float

MAX_WINDOW_ELEMENTS = 1 << 18
MAX_LABELS = 1024
# A profile holds the whole tensor at once, and attention maps grow with the square of the text.
MAX_PROFILED_WEIGHTS = 1 << 25

Request = dict[str, Any]
Reply = tuple[dict[str, Any], list[bytes]]


class ChangedSinceError(GraphWidgetError):
    """A live weight was written to, which the page's summary may not say yet."""


class _Address(NamedTuple):
    row: int
    part: str
    side: str


def answer(frame: Frame | None, request: Request) -> Reply:
    """`frame` is the step that the request names, if it is still whole."""
    kind = request.get("type")
    if kind not in ("name", "python", "meanings", "costs", *_ABOUT_A_TENSOR):
        raise GraphWidgetError("The request is of an unknown type.")
    frame = check_current(frame, request)
    if kind == "name":
        return {"name": name_of(frame.graph)}, []
    if kind == "python":
        if frame.what_if is None:
            raise GraphWidgetError("This graph has no edits of the view's.")
        original = name_of(frame.what_if.comparison.a)
        hint = "" if original else "# g is the graph that trace returned.\n"
        return {"code": hint + python_for(frame.what_if.choices, original or "g")}, []
    if kind == "meanings":
        return {}, [encode_meanings(frame)]
    if kind == "costs":
        return {}, [encode_costs(frame.graph, frame.step)]
    row, part, side = checked_row(frame, request), request.get("part"), request.get("side") or "b"
    if part not in ("value", "grad", "attention") or side not in ("a", "b", "diff"):
        raise GraphWidgetError("The request names no part of a value.")
    return _ABOUT_A_TENSOR[kind](frame, _Address(row, part, side), request)


def check_current(frame: Frame | None, request: Request) -> Frame:
    if frame is None:
        raise GraphWidgetError("Only statistics and a preview of this step were kept.")
    if request.get("structure") != frame.structure.key:
        raise GraphWidgetError("The graph has changed since this was drawn.")
    return frame


def checked_row(frame: Frame, request: Request) -> int:
    row = request.get("row")
    if type(row) is not int or not 0 <= row < len(frame.values):
        raise GraphWidgetError("The request names no value of this graph.")
    return row


def read_numbers(tensor: Tensor, index: Index = ()) -> NDArray[Any]:
    array = tensor.read(index)
    numbers = None if array is None else wire_array(array)
    if numbers is not None:
        return numbers
    if tensor.state == "changed":
        raise ChangedSinceError("This weight has changed since it was recorded.")
    if tensor.state == "dropped":
        raise GraphWidgetError("Only statistics and a preview of this tensor were kept.")
    raise GraphWidgetError("This value holds no numbers.")


def _window(frame: Frame, address: _Address, request: Request) -> Reply:
    tensor = frame.tensor(*address)
    window = checked_window(request, tensor)
    _check_size(math.prod(map(len, window)))
    return _array_reply(read_numbers(tensor, slices.index_of(window)))


def _pooled(frame: Frame, address: _Address, request: Request) -> Reply:
    tensor = frame.tensor(*address)
    window = checked_window(request, tensor)
    blocks = _checked_integers(request.get("blocks"), range(1, 2**53))
    if len(blocks) != len(window):
        raise GraphWidgetError(f"Pooling needs one size for each of {len(window)} axes.")
    _check_size(math.prod(slices.cell_counts(window, blocks)))
    read = partial(read_numbers, tensor)
    return _array_reply(slices.pooled(read, window, blocks, frame.mask(*address)))


def _largest(frame: Frame, address: _Address, request: Request) -> Reply:
    tensor = frame.tensor(*address)
    window = checked_window(request, tensor)
    ranking = slices.largest(partial(read_numbers, tensor), window, frame.mask(*address))
    fields = {"indices": ranking.indices, "logSumExp": wire_float(ranking.log_sum_exp)}
    return _array_reply(ranking.elements, **fields)


def _profile(frame: Frame, address: _Address, _: Request) -> Reply:
    tensor = frame.tensor(*address)
    if address.part == "attention" and math.prod(_shape(tensor)) > MAX_PROFILED_WEIGHTS:
        raise GraphWidgetError("These maps are too large to work out all at once.")
    return {"profile": profile(read_numbers(tensor), frame.mask(*address))}, []


def _outline(frame: Frame, address: _Address, _: Request) -> Reply:
    shape, dtype = frame.tensor(*address).description[:2]
    outline = {"shape": shape, "dtype": dtype, "labelled": Labels(frame, *address).labelled}
    return {"outline": outline}, []


def _labels(frame: Frame, address: _Address, request: Request) -> Reply:
    shape, axis, sample = _shape(frame.tensor(*address)), request.get("axis"), request.get("sample")
    if type(axis) is not int or not 0 <= axis < len(shape):
        raise GraphWidgetError(f"The request names no axis of the shape {shape}.")
    positions = _checked_integers(request.get("positions"), range(shape[axis]))
    labels = Labels(frame, *address)
    samples = range(0 if labels.batch_axis is None else shape[labels.batch_axis])
    if sample is not None and (type(sample) is not int or sample not in samples):
        raise GraphWidgetError(f"The request names no sample of the shape {shape}.")
    return {"texts": labels.at(axis, sample, positions)}, []


def _tokens(frame: Frame, address: _Address, request: Request) -> Reply:
    ids = _checked_integers(request.get("positions"), range(-(2**53), 2**53))
    return {"texts": token_texts(frame.value(address.row, address.side), ids)}, []


_ABOUT_A_TENSOR: dict[Any, Callable[[Frame, _Address, Request], Reply]] = {
    "window": _window,
    "pooled": _pooled,
    "largest": _largest,
    "profile": _profile,
    "outline": _outline,
    "labels": _labels,
    "tokens": _tokens,
}


def _array_reply(array: NDArray[Any], **fields: object) -> Reply:
    return {"dtype": array.dtype.name, "shape": list(array.shape), **fields}, [array.tobytes()]


def _shape(tensor: Tensor) -> tuple[int, ...]:
    shape = tensor.description.shape or ()
    if not all(isinstance(size, int) for size in shape):
        raise GraphWidgetError(f"The window does not fit the shape {shape}.")
    return cast("tuple[int, ...]", shape)


def checked_window(request: Request, tensor: Tensor) -> slices.Window:
    shape, window = _shape(tensor), request.get("window")
    if not isinstance(window, list) or len(window) != len(shape):
        raise GraphWidgetError(f"A window needs one range for each of {len(shape)} axes.")
    for bounds, size in zip(window, shape, strict=True):
        if not (
            isinstance(bounds, list)
            and [type(bound) for bound in bounds] == [int] * 3
            and 0 <= bounds[0] <= bounds[1] <= size
            and 1 <= bounds[2] < 2**53
        ):
            raise GraphWidgetError(f"The window does not fit the shape {shape}.")
    return tuple(range(*bounds) for bounds in window)


def _checked_integers(numbers: object, within: range) -> list[int]:
    if not isinstance(numbers, list) or len(numbers) > MAX_LABELS:
        raise GraphWidgetError(f"The request needs a list of at most {MAX_LABELS:,} integers.")
    if not all(type(number) is int and number in within for number in numbers):
        raise GraphWidgetError(
            f"The request needs integers from {within.start} to {within.stop - 1}."
        )
    return numbers


def _check_size(count: int) -> None:
    if count > MAX_WINDOW_ELEMENTS:
        raise GraphWidgetError(f"A window holds at most {MAX_WINDOW_ELEMENTS:,} elements.")
