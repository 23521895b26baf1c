"""What graphs, nodes, values and clusters share: every assignment goes to the graph's editor."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from graphwidget.internal import HasInternals

T = TypeVar("T", bound="Part")

write = object.__setattr__
"""Sets a field without the editor. Only constructors and the editor itself may."""


class Part(HasInternals):
    """Fields are plain slots, so reading them costs nothing."""

    __slots__ = ("__weakref__", "annotations")

    INTERNAL = HasInternals.INTERNAL | {"annotations", "editor", "fields"}

    annotations: Mapping[str, Any] | None
    """Never changed in place, so parts can share one. See `Annotation`."""

    if TYPE_CHECKING:

        @property
        def editor(self) -> Any: ...

    else:
        # Hidden from type checkers, which would let a mistyped field pass.
        def __setattr__(self, field: str, value: Any) -> None:
            self.editor.assign(self, field, value)

    def fields(self) -> dict[str, Any]:
        slots = (name for cls in type(self).__mro__ for name in vars(cls).get("__slots__", ()))
        named = {name: getattr(self, name) for name in slots if not name.startswith("__")}
        return {**named, **getattr(self, "__dict__", {})}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, field in fields.items():
            write(self, name, field)

    def __copy__(self: T) -> T:
        # `__getstate__` of a listed part gives only the way to its graph.
        twin = object.__new__(type(self))
        Part.__setstate__(twin, self.fields())
        return twin
