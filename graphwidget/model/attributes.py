"""A node's attributes, each with the type of its first value."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

import numpy as np

from graphwidget.errors import InvalidTypeError, UnknownNameError, suggestion

if TYPE_CHECKING:
    from graphwidget.model.node import Node


def _type_of(value: object) -> type:
    return type(value.item() if isinstance(value, np.generic) else value)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value)


def check_attribute_name(name: object) -> None:
    if not isinstance(name, str):
        raise InvalidTypeError(f"An attribute's name must be a string, got {name!r}.")


class Attributes(MutableMapping[str, Any]):
    """The first value of an attribute fixes its type; None and "" leave it open."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        attrs = self._node._attrs
        if name not in attrs:
            raise UnknownNameError(
                f"Node {self._node.name!r} has no attribute {name!r}.{suggestion(str(name), attrs)}"
            )
        return attrs[name]

    def __setitem__(self, name: str, value: Any) -> None:
        check_attribute_name(name)
        node = self._node
        current = node._attrs.get(name)
        types = node._attr_types or {}
        fixed = types.get(name) or (None if _is_blank(current) else _type_of(current))
        if fixed is not None:
            if _type_of(value) is not fixed:
                raise InvalidTypeError(
                    f"Attribute {name!r} of node {node.name!r} holds {fixed.__name__} values, "
                    f"not {_type_of(value).__name__}: its first value fixed its type."
                )
            node._attr_types = {**types, name: fixed}
        node._attrs[name] = value
        node._graph._changed()

    def __delitem__(self, name: str) -> None:
        self[name]  # Raises for an unknown name.
        del self._node._attrs[name]
        (self._node._attr_types or {}).pop(name, None)
        self._node._graph._changed()

    def __contains__(self, name: object) -> bool:
        return name in self._node._attrs

    def __iter__(self) -> Iterator[str]:
        return iter(self._node._attrs)

    def __len__(self) -> int:
        return len(self._node._attrs)

    def __repr__(self) -> str:
        return repr(self._node._attrs)
