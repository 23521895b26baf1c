"""Answers the page's requests for windows, profiles and names. Nothing in a request is trusted."""

import math
from typing import Any

from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.tensors import Index, Tensor
from graphwidget.view.frame import Frame
from graphwidget.view.profile import profile
from graphwidget.view.variable_names import name_of
from graphwidget.view.wire.packet import wire_array

MAX_WINDOW_ELEMENTS = 1 << 18

Reply = tuple[dict[str, Any], list[bytes]]


class ChangedSinceError(GraphWidgetError):
    """A live weight was written to, which the page's summary may not say yet."""


def answer(frame: Frame | None, request: dict[str, Any]) -> Reply:
    """`frame` is the step that the request names, if it is still whole."""
    if request.get("type") not in ("window", "profile", "name"):
        raise GraphWidgetError("The request is of an unknown type.")
    if frame is None:
        raise GraphWidgetError("Only statistics and a preview of this step were kept.")
    if request.get("structure") != frame.structure.key:
        raise GraphWidgetError("The graph has changed since this was drawn.")
    if request["type"] == "name":
        return {"name": name_of(frame.graph)}, []
    row, part, side = request.get("row"), request.get("part"), request.get("side") or "b"
    if type(row) is not int or not 0 <= row < len(frame.values):
        raise GraphWidgetError("The request names no value of this graph.")
    if part not in ("value", "grad") or side not in ("a", "b", "diff"):
        raise GraphWidgetError("The request names no part of a value.")
    tensor = frame.tensor(row, part, side)
    if request["type"] == "profile":
        return {"profile": profile(read_numbers(tensor), frame.mask(row, part, side))}, []
    array = read_numbers(tensor, _checked_window(request.get("window"), tensor))
    return {"dtype": array.dtype.name, "shape": list(array.shape)}, [array.tobytes()]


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


def _checked_window(window: object, tensor: Tensor) -> Index:
    shape = tensor.description.shape or ()
    if not isinstance(window, list) or len(window) != len(shape):
        raise GraphWidgetError(f"A window needs one range for each of {len(shape)} axes.")
    for bounds, size in zip(window, shape, strict=True):
        if not (
            isinstance(bounds, list)
            and [type(bound) for bound in bounds] == [int] * 3
            and isinstance(size, int)
            and 0 <= bounds[0] <= bounds[1] <= size
            and 1 <= bounds[2] < 2**53
        ):
            raise GraphWidgetError(f"The window does not fit the shape {shape}.")
    if math.prod(len(range(*bounds)) for bounds in window) > MAX_WINDOW_ELEMENTS:
        raise GraphWidgetError(f"A window holds at most {MAX_WINDOW_ELEMENTS:,} elements.")
    return tuple(slice(*bounds) for bounds in window)
