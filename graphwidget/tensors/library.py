"""The adapter that each array library implements, and the lookup that finds it."""

import importlib
from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.stats import Stats, summarize


class ArrayLibrary(ABC):
    """Each adapter module holds one instance, named `LIBRARY`."""

    @abstractmethod
    def describe(self, array: Any) -> Description:
        """Shape, dtype and place, without reading or evaluating the array."""

    @abstractmethod
    def snapshot(self, array: Any) -> Any:
        """An array that no later write can change, or None if it has no numbers."""

    @abstractmethod
    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        """`array[index]`, cut on its device, dense, with bf16 and float8 widened to float32."""

    def has_numbers(self, array: Any) -> bool:
        """Whether `snapshot` would return an array."""
        return True

    def summarize(self, array: Any) -> Stats | None:
        return summarize(self.to_numpy(array))


# Keyed by the package that defines the array's class, so no framework is imported first.
_ADAPTERS = {
    "torch": "torch.arrays",
    "jax": "jax_arrays",
    "jaxlib": "jax_arrays",
    "mlx": "mlx_arrays",
    "paddle": "paddle.arrays",
    "mindspore": "mindspore_arrays",
}


def library_of(array: object) -> ArrayLibrary:
    """The adapter for `array`. NumPy's takes whatever no framework claims."""
    packages = (str(cls.__module__).partition(".")[0] for cls in type(array).__mro__)
    adapter = next((_ADAPTERS[name] for name in packages if name in _ADAPTERS), "numpy_arrays")
    library: ArrayLibrary = importlib.import_module(f"graphwidget.tensors.{adapter}").LIBRARY
    return library
