"""MindSpore's tensors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.library import ArrayLibrary
from graphwidget.tensors.numpy_arrays import widen


class MindSporeLibrary(ArrayLibrary):
    """Copies live on the host: an op that made one would join the gradient being recorded."""

    def describe(self, array: Any) -> Description:
        return Description(tuple(array.shape), str(array.dtype).lower(), array.device.lower())

    def snapshot(self, array: Any) -> Any:
        return self.to_numpy(array).copy()

    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        if not isinstance(array, np.ndarray):
            is_narrow = str(array.dtype).lower().startswith(("bfloat", "float8", "hifloat"))
            array = (array.float() if is_narrow else array).asnumpy()
        return widen(array[(*index, ...)])


LIBRARY = MindSporeLibrary()
