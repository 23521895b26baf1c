"""What `rerun` puts in the place of a value."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphwidget.errors import GraphWidgetError, InvalidTypeError, InvalidValueError
from graphwidget.model.parts import Cluster, Value
from graphwidget.model.store import GraphStore
from graphwidget.tensors import Description, library_of

EDIT_OP = "edit"


class Edit(NamedTuple):
    label: str
    """The target, as errors name it."""
    replacement: Any
    """A function, or a NumPy array that has the value's shape or none."""
    text: str

    @property
    def attrs(self) -> dict[str, Any]:
        return {"replacement": self.text}

    @property
    def is_function(self) -> bool:
        return callable(self.replacement)

    def result(self, old: Description, copy: Callable[[], Any]) -> Any:
        """An array of any library, of the shape of `old` or none. A function gets `copy()`."""
        new = self.replacement(copy()) if self.is_function else self.replacement
        if not hasattr(new, "shape"):
            if not isinstance(new, int | float | complex):
                raise InvalidTypeError(
                    f"The function that edits {self.label!r} must return the replacement, "
                    f"got {type(new).__name__}."
                )
            new = np.asarray(new)
        if (shape := tuple(new.shape)) not in ((), old.shape):
            raise InvalidValueError(
                f"The replacement for {self.label!r} has shape {shape}, "
                f"and the value has {old.shape}."
            )
        if _would_lose(new, old.dtype or ""):
            raise InvalidValueError(
                f"{self.label!r} is of type {old.dtype}, which cannot hold its replacement."
            )
        return new


class Request(NamedTuple):
    value: Value
    cluster: Cluster | None
    """Set if the user named the value as this cluster's result."""
    edit: Edit


def requests_for(graph: GraphStore, edits: Mapping[Any, Any] | None) -> list[Request]:
    if not isinstance(edits, Mapping | None):
        raise InvalidTypeError(
            f"edits must map each target to its replacement, got {type(edits).__name__}."
        )
    requests = []
    for target, replacement in (edits or {}).items():
        value = graph.value_for(target)
        cluster = target if isinstance(target, Cluster) else None
        if isinstance(target, str) and target not in graph:
            cluster = graph.clusters.get(target)
        label = target if isinstance(target, str) else cluster.path if cluster else value.name
        if cluster is not None and not cluster.returned and len(results := cluster.outputs) > 1:
            raise InvalidValueError(
                f"{label!r} has {len(results)} results, and none is the main one. Name one of "
                f"them, such as {results[-1].producer.name!r}."
            )
        _refuse_bodies(label, value)
        requests.append(Request(value, cluster, _edit(label, replacement)))
    return requests


def _refuse_bodies(label: str, value: Value) -> None:
    """A loop's body shows one iteration, and an op with its own gradient would not see the edit."""
    cluster = value.producer.cluster
    for body in cluster.lineage() if cluster else ():
        owner = body.owner
        if body.is_body and not (owner and owner.raw_attrs.get("taken") and value.stats):
            advice = f" Edit what {owner.name!r} reads or gives." if owner else ""
            raise InvalidValueError(
                f"{label!r} lies in the body {body.path!r}, which runs as a whole.{advice}"
            )


def _edit(label: str, replacement: Any) -> Edit:
    if isinstance(replacement, Value):
        if (data := replacement.data) is None:
            raise InvalidValueError(
                f"{replacement.name!r}, the replacement for {label!r}, has no elements: they were "
                "not kept. Call recompute on its graph first."
            )
        return Edit(label, data.copy(), f"{replacement.name} of {replacement.producer.graph.name}")
    if callable(replacement):
        return Edit(label, replacement, getattr(replacement, "__name__", "function").strip("<>"))
    try:
        library = library_of(replacement)
        library.describe(replacement)
        array = np.array(library.to_numpy(replacement))
    except GraphWidgetError:
        array = None
    if array is None or array.dtype.kind not in "biufc":
        raise InvalidTypeError(
            f"The replacement for {label!r} must be a number, an array, a Value or a function, "
            f"got {type(replacement).__name__}."
        )
    return Edit(label, array, "array" if array.ndim else repr(array.item()))


def _would_lose(new: Any, dtype: str) -> bool:
    """Whether casting would drop a fraction, a sign or an imaginary part."""
    given = str(new.dtype).lower()
    if "complex" in dtype or ("float" in dtype and "complex" not in given):
        return False
    if "complex" in given or not dtype.startswith(("int", "uint", "bool")):
        return "complex" in given
    if given.rpartition(".")[2] == dtype:
        return False
    array = library_of(new).to_numpy(new)
    with np.errstate(invalid="ignore"):
        return not np.array_equal(array.astype(dtype), array)
