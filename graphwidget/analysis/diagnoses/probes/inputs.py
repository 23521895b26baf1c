"""Which inputs a probe changes, along which axis, and to what."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.axes import axes_of_graph
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.values import is_float, is_integer, known_shape, unmoved
from graphwidget.analysis.ops import Category, product
from graphwidget.model import Node, Value
from graphwidget.model.facts import AXES

_NO_DATA = re.compile(r"mask|position|token_type|cache|past|label|length", re.IGNORECASE)
_SURE_NAMES = ("batch", "token", "channel", "height", "width")
_DECODED = re.compile(r"decoder|tgt|trg|target", re.IGNORECASE)


class Varied(NamedTuple):
    value: Value
    axis: int
    is_assumed: bool

    @property
    def size(self) -> int:
        return (known_shape(self.value) or ())[self.axis]


def varied_inputs(run: Run, name: str, by_names: bool) -> list[Varied]:
    """The inputs that hold the data, each with its axis `name`. All have one size there."""
    data = [value for value in run.graph.inputs if _is_data(run, value)]
    if name == "token":  # An encoder may see the whole source.
        data = [value for value in data if _DECODED.search(value.name)] or data
        data = [value for value in data if is_integer(value)] or data
    found = [each for value in data if (each := _with_axis(run, value, name, by_names)) is not None]
    if not found:
        raise NoEvidenceError(f"No input has a {name} axis: name one with name_axes.")
    # Beside the first, an input without names may be a table that all samples share.
    chosen = [each for each in found if not each.is_assumed] or [
        each for each in found if each.value.shape == found[0].value.shape
    ]
    if chosen[0].size < 2:
        raise NoEvidenceError(f"It needs two or more {'samples' if name == 'batch' else 'tokens'}.")
    return [each for each in chosen if each.size == chosen[0].size]


def changed(value: Value, where: NDArray[np.bool_], *, gently: bool) -> NDArray[Any]:
    """Its elements, with others at `where`. `gently` stays within the range that they have."""
    if (data := value.data) is None:
        raise NoEvidenceError(f"The elements of {value.name!r} were not kept: raise max_bytes.")
    if not is_float(value):
        return np.where(where, _other_ids(data, gently), data)
    finite = data[np.isfinite(data)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    noise = np.random.default_rng(0).random(data.shape)
    # Beyond the range, so that a maximum or a minimum over the batch moves too.
    other = low + (high - low) * noise if gently else data + (high - low or 1) * (3 * noise - 1)
    return np.asarray(np.where(where, other, data), data.dtype)


def _other_ids(ids: NDArray[Any], gently: bool) -> NDArray[Any]:
    """Ids that occur anyway are in range. The lowest and highest are often special."""
    known = np.unique(ids)
    if len(known) == 1:
        return np.asarray(ids - 1 if known[0] > 0 else ids + 1)
    a, b = known[len(known) // 2 - 1], known[len(known) // 2]
    other = np.where(ids == b, a, b)
    is_special = (ids == known[0]) | (ids == known[-1])
    return np.where(is_special, ids, other) if gently and len(known) > 3 else other


def _is_data(run: Run, value: Value) -> bool:
    if not known_shape(value) or value.dtype == "bool" or not value.readers:
        return False
    if _NO_DATA.search(value.name) and len(run.graph.inputs) > 1:
        return False
    if is_integer(value):  # Ids are looked up; classes and lengths are not.
        users = run.ops(Category.EMBEDDING, "onehot") + [
            node
            for node in run.ops(Category.GATHER, "getitem")
            if node.inputs and node.inputs[0].producer.kind != "op"
        ]
        is_looked_up = any(unmoved(v) is value for node in users for v in node.inputs[:2])
        return is_looked_up or len(run.graph.inputs) == 1 or value.name.endswith("ids")
    # A function's weights may be among its arguments.
    is_weight = all(_is_weight_of(run, reader, value) for reader in value.readers)
    return not is_weight or len(run.graph.inputs) == 1


def _is_weight_of(run: Run, layer: Node, value: Value) -> bool:
    if not run.is_a(layer, Category.PRODUCT, Category.CONVOLUTION) or run.is_layer(layer):
        return False
    found = product(layer)
    return (found.factors if found else layer.inputs)[0] is not value


def is_time_major_by_use(run: Run) -> bool:
    """Whether only a layer, which may be set up wrongly, says that the batch comes second."""
    axes = axes_of_graph(run.graph)
    inputs = (value for value in run.graph.inputs if _is_data(run, value))
    return any(AXES.of(v) is None and axes.names(v)[:2] == ("token", "batch") for v in inputs)


def _with_axis(run: Run, value: Value, name: str, by_names: bool) -> Varied | None:
    names = axes_of_graph(run.graph).names(value) if by_names else (None,) * len(value.shape or ())
    if name in names:
        return Varied(value, names.index(name), False)
    if name == "token" and len(names) == 3 and names[1] == "channel":
        return Varied(value, 2, True)
    usual = 0 if name == "batch" or len(names) == 1 else 1
    is_lone_vector = name == "batch" and len(names) == 1 and is_float(value)
    return None if names[usual] in _SURE_NAMES or is_lone_vector else Varied(value, usual, True)
