"""Pickling and deep copies of a graph, without recursion along its edges.

A node, value or cluster saves only the way to its graph. The graph saves the fields of all of them
in one flat list, and puts them back.
"""

from typing import Any, TypeVar

T = TypeVar("T")


def fields_of(part: Any) -> dict[str, Any]:
    slots = getattr(type(part), "__slots__", None)
    if slots is None:
        return dict(vars(part))
    return {name: getattr(part, name) for name in slots if name != "__weakref__"}


def set_fields(part: Any, fields: dict[str, Any]) -> None:
    for name, field in fields.items():
        setattr(part, name, field)


def shallow_copy(part: T) -> T:
    """For `copy.copy`, which would otherwise keep only what the part saves."""
    twin = object.__new__(type(part))
    set_fields(twin, fields_of(part))
    return twin
