"""JAX arrays. They are read shard by shard on the host, which starts no collective."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.library import ArrayLibrary
from graphwidget.tensors.numpy_arrays import widen


class JaxLibrary(ArrayLibrary):
    def describe(self, array: Any) -> Description:
        """Also takes tracers and abstract values, of which only the type is known."""
        if not hasattr(array, "shape"):
            return Description((), "token")
        shape = tuple(size if isinstance(size, int) else str(size) for size in array.shape)
        if isinstance(array, jax.core.Tracer) or not isinstance(array, jax.Array):
            device = "cpu" if isinstance(array, np.ndarray | np.generic) else None
            return Description(shape, str(array.dtype), device)
        devices: list[Any] = list(array.sharding.device_set)
        devices.sort(key=lambda device: device.id)
        device = f"{devices[0].platform}:{_ranges([device.id for device in devices])}"
        placement = _placement(array) if len(devices) > 1 else None
        return Description(shape, str(array.dtype), device, placement=placement)

    def has_numbers(self, array: Any) -> bool:
        if isinstance(array, jax.core.Tracer) or not isinstance(array, jax.Array):
            return isinstance(array, np.ndarray | np.generic) and array.dtype != jax.dtypes.float0
        if jax.dtypes.issubdtype(array.dtype, jax.dtypes.extended) or array.is_deleted():
            return False
        return bool(array.is_fully_addressable or array.is_fully_replicated)

    def snapshot(self, array: Any) -> Any:
        # A reference would not do: donating an array to a jitted function deletes it.
        return np.array(array) if self.has_numbers(array) else None

    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        return widen(np.asarray(array)[(*index, ...)])


def _ranges(ids: list[int]) -> str:
    if len(ids) > 2 and ids[-1] - ids[0] == len(ids) - 1:
        return f"{ids[0]}-{ids[-1]}"
    return ",".join(map(str, ids))


def _placement(array: Any) -> str:
    sharding = array.sharding
    if sharding.is_fully_replicated:
        return f"replicated on {len(sharding.device_set)} devices"
    shards = f"shards of {list(sharding.shard_shape(array.shape))}"
    if not isinstance(sharding, jax.sharding.NamedSharding):
        return f"{shards} on {len(sharding.device_set)} devices"
    mesh = ", ".join(f"{axis}={size}" for axis, size in sharding.mesh.shape.items())
    return f"P({', '.join(map(repr, sharding.spec))}) on mesh ({mesh}), {shards}"


LIBRARY = JaxLibrary()
