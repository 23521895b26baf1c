"""PaddlePaddle's tensors."""

import re
from typing import Any, cast

import numpy as np
import paddle
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.library import ArrayLibrary
from graphwidget.tensors.paddle.compat import is_allocated

_NARROW = ("bfloat16", "float8")


class PaddleLibrary(ArrayLibrary):
    def describe(self, array: Any) -> Description:
        dtype = str(array.dtype).rpartition(".")[2].lower()
        device = re.sub(r"^Place\((.*)\)$", r"\1", str(array.place))
        return Description(tuple(array.shape), dtype, device)

    def has_numbers(self, array: Any) -> bool:
        """An op's unused results, such as dropout's mask in evaluation, are never allocated."""
        return not array.is_selected_rows() and is_allocated(array)

    def snapshot(self, array: Any) -> Any:
        return _dense(array).clone() if self.has_numbers(array) else None

    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        description = self.describe(array)
        is_narrow = str(description.dtype).startswith(_NARROW)
        if 0 in array.shape:
            return np.empty(array.shape, "float32" if is_narrow else description.dtype)[index]
        part = _dense(array)
        if is_narrow:
            # Paddle has no kernels that slice these types on every device.
            part = part.astype(paddle.float32)
        return cast(NDArray[Any], (part[index] if index else part).numpy())


def _dense(array: Any) -> Any:
    return (array.to_dense() if array.is_sparse() else array).detach()


LIBRARY = PaddleLibrary()
