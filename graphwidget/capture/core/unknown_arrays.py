"""Arrays that the recorder at work cannot follow, such as CuPy's or TensorFlow's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphwidget.capture.core.containers import IsLeaf, leaves
from graphwidget.capture.core.introspection import package_of

_PROTOCOLS = ("__array__", "__array_namespace__", "__array_interface__", "__dlpack__")


def describe_unknown_arrays(
    named: Mapping[str, Any], is_known: IsLeaf, packages: Sequence[str]
) -> Iterator[str]:
    """A sentence for each class, which names it and its first place."""

    def is_array(item: Any) -> bool:
        kind = type(item)
        has_shape = hasattr(kind, "shape") or "shape" in getattr(item, "__dict__", ())
        return is_known(item) or (has_shape and any(hasattr(kind, name) for name in _PROTOCOLS))

    places: dict[type, str] = {}
    for path, item in leaves(dict(named), is_array):
        # Every framework takes NumPy's arrays as constants.
        if not is_known(item) and package_of(item) not in (*packages, "numpy"):
            places.setdefault(type(item), path)
    for kind, path in places.items():
        yield (
            f"This recording cannot follow the {kind.__name__} of {package_of(kind)} in {path}. "
            "What that library computes has no nodes or edges."
        )
