"""Whether shapes fit each other."""

from typing import Any

from graphwidget.errors import InvalidValueError
from graphwidget.tensors import Shape, Tensor, keep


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
