"""One result of a node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from graphwidget.errors import InvalidValueError
from graphwidget.model.pickling import fields_of, shallow_copy
from graphwidget.tensors import Shape, Stats, Tensor, keep

if TYPE_CHECKING:
    from graphwidget.model.node import Node


class Value:
    """A tensor with its gradient. It has one producer, and an in-place op makes a new one."""

    __slots__ = (
        "__weakref__",
        "_consumers",
        "_grad_tensor",
        "_inferred",
        "_tensor",
        "_update_ratio",
        "index",
        "name",
        "producer",
    )

    def __init__(self, producer: Node, index: int, name: str, tensor: Tensor) -> None:
        self.producer = producer
        self.index = index
        self.name = name
        self._tensor = tensor
        self._grad_tensor: Tensor | None = None
        self._consumers: dict[Node, None] = {}
        # The shape was worked out or declared, not seen on an array.
        self._inferred = False
        # For a watched parameter: the norm of the optimizer's step over the norm of the weight.
        self._update_ratio: float | None = None

    @property
    def shape(self) -> Shape | None:
        """None where even the rank is unknown."""
        return self._tensor.description.shape

    @property
    def dtype(self) -> str | None:
        return self._tensor.description.dtype

    @property
    def device(self) -> str | None:
        return self._tensor.description.device

    @property
    def placement(self) -> str | None:
        """How a sharded value is spread over devices."""
        return self._tensor.description.placement

    @property
    def consumers(self) -> tuple[Node, ...]:
        return tuple(self._consumers)

    @property
    def data(self) -> NDArray[Any] | None:
        """A read-only dense array, or None if the numbers were not kept."""
        return _read_only(self._tensor)

    @property
    def grad(self) -> NDArray[Any] | None:
        return _read_only(self._grad_tensor)

    @grad.setter
    def grad(self, grad: Any) -> None:
        self._grad_tensor = keep_gradient(grad, self.shape, self.name)
        self.producer._graph._changed()

    @property
    def stats(self) -> Stats | None:
        return self._tensor.stats

    @property
    def grad_stats(self) -> Stats | None:
        return None if self._grad_tensor is None else self._grad_tensor.stats

    def _type_text(self) -> str:
        if self.shape is None:
            return self.dtype or "?"
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype or ''}[{sizes}]"

    __copy__ = shallow_copy

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        node = self.producer
        is_listed = node in node._graph and node.outputs[self.index] is self
        return None, {"producer": node} if is_listed else fields_of(self)

    def __repr__(self) -> str:
        device = f" on {self.device}" if self.device else ""
        grad = ", with grad" if self._grad_tensor is not None else ""
        return f"<Value {self.name!r}: {self._type_text()}{device}{grad}>"


def shapes_agree(declared: Shape | None, actual: Shape | None) -> bool:
    """Whether two shapes can be the same one; a symbolic or unknown size fits any."""
    if declared is None or actual is None:
        return True
    return len(declared) == len(actual) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int))
        for a, b in zip(declared, actual, strict=True)
    )


def keep_gradient(grad: Any, shape: Shape | None, name: str) -> Tensor | None:
    if grad is None:
        return None
    tensor = keep(grad)
    if not shapes_agree(shape, tensor.description.shape):
        raise InvalidValueError(
            f"The gradient of {name!r} has shape {tensor.description.shape}, "
            f"but the value has shape {shape}."
        )
    return tensor


def _read_only(tensor: Tensor | None) -> NDArray[Any] | None:
    array = None if tensor is None else tensor.read()
    if array is None:
        return None
    view = array.view()
    view.flags.writeable = False
    return view
