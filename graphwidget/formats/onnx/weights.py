"""The tensors that an ONNX model holds, in each of their encodings."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, numpy_helper

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.onnx.fields import dtype_name, text
from graphwidget.formats.program import WeightFiles, checked_shape, stored_tensor
from graphwidget.input_limits import check_limit
from graphwidget.tensors import Description, Tensor, keep

Load = Callable[[], NDArray[Any]]


class Weights:
    def __init__(self, files: WeightFiles, file: str) -> None:
        self._files = files
        self._file = file

    def dense(self, proto: Any, name: str) -> Tensor:
        return self._tensor(proto.dims, proto.data_type, self._loader(proto, name), name)

    def sparse(self, proto: Any, name: str) -> Tensor:
        values, indices = self._loader(proto.values, name), self._loader(proto.indices, name)
        if values is None or indices is None:
            return self._tensor(proto.dims, proto.values.data_type, None, name)
        shape = tuple(proto.dims)

        def load() -> NDArray[Any]:
            numbers, places = values(), indices()
            check_limit("unpacked_bytes", math.prod(shape) * numbers.itemsize)
            if places.size and places.min() < 0:
                raise GraphWidgetError("a sparse index is negative.")
            dense = np.zeros(shape, numbers.dtype)
            if places.ndim == 2:
                dense[tuple(places.T)] = numbers
            else:
                dense.reshape(-1)[places] = numbers
            return dense

        return self._tensor(shape, proto.values.data_type, load, name)

    def of_attribute(self, attribute: Any, name: str) -> Tensor:
        """The value of a `Constant` node."""
        match attribute.type:
            case AttributeProto.TENSOR:
                return self.dense(attribute.t, name)
            case AttributeProto.SPARSE_TENSOR:
                return self.sparse(attribute.sparse_tensor, name)
            case AttributeProto.FLOAT:
                return _unplaced(np.array(attribute.f, np.float32))
            case AttributeProto.FLOATS:
                return _unplaced(np.array(attribute.floats, np.float32))
            case AttributeProto.INT:
                return _unplaced(np.array(attribute.i, np.int64))
            case AttributeProto.INTS:
                return _unplaced(np.array(attribute.ints, np.int64))
            case AttributeProto.STRING:
                return _unplaced(np.array(text(attribute.s), object))
            case AttributeProto.STRINGS:
                return _unplaced(np.array([text(item) for item in attribute.strings], object))
        raise GraphWidgetError(f"it is damaged: the constant {name!r} has no value.")

    def _tensor(self, dims: Any, code: int, load: Load | None, name: str) -> Tensor:
        description = Description(checked_shape(dims), dtype_name(code))
        if description.dtype is None:
            raise GraphWidgetError(
                f"the weight {name!r} has the unknown element type {code}: "
                "the file is damaged, or needs a newer onnx package."
            )
        if load is None:
            return Tensor(description)
        return stored_tensor(description, load, name=name, file=self._file)

    def _loader(self, proto: Any, name: str) -> Load | None:
        if proto.data_location != TensorProto.EXTERNAL:
            return lambda: _to_array(proto)
        entries = {text(entry.key): text(entry.value) for entry in proto.external_data}
        try:
            offset = int(entries.get("offset", 0))
            length = int(entries["length"]) if "length" in entries else None
            read = self._files.part(entries["location"], offset, length)
        except (KeyError, ValueError):
            raise GraphWidgetError(f"it is damaged: it does not say where {name!r} is.") from None
        if read is None:
            return None
        # A proto of our own, since onnx would otherwise open the file by its own rules.
        return lambda: _to_array(
            TensorProto(dims=proto.dims, data_type=proto.data_type, raw_data=read())
        )


def _to_array(proto: Any) -> NDArray[Any]:
    if proto.data_type == TensorProto.STRING:
        return np.array([text(item) for item in proto.string_data], object).reshape(proto.dims)
    return np.asarray(numpy_helper.to_array(proto))


def _unplaced(array: NDArray[Any]) -> Tensor:
    tensor = keep(array)
    tensor.description = Description(tensor.description.shape, tensor.description.dtype)
    return tensor
