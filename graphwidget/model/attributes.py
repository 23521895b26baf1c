"""A node's attributes, as a mapping whose changes go through the graph's editor."""

from collections.abc import ItemsView, Iterator, MutableMapping, ValuesView
from typing import Any, Protocol

from graphwidget.errors import UnknownNameError, suggestion


class Attributed(Protocol):
    name: str
    raw_attrs: dict[str, Any]

    @property
    def graph(self) -> Any: ...


class Attributes(MutableMapping[str, Any]):
    """The first value of an attribute fixes its type; None and "" leave it open."""

    __slots__ = ("_node",)

    def __init__(self, node: Attributed) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        attrs = self._node.raw_attrs
        if name not in attrs:
            raise UnknownNameError(
                f"Node {self._node.name!r} has no attribute {name!r}.{suggestion(str(name), attrs)}"
            )
        return attrs[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._node.graph.editor.set_attribute(self._node, name, value)

    def __delitem__(self, name: str) -> None:
        self[name]  # Raises for an unknown name.
        self._node.graph.editor.delete_attribute(self._node, name)

    # The inherited forms of these three would look for near names at every miss.
    def get(self, name: str, default: Any = None) -> Any:
        return self._node.raw_attrs.get(name, default)

    def items(self) -> ItemsView[str, Any]:
        return self._node.raw_attrs.items()

    def values(self) -> ValuesView[Any]:
        return self._node.raw_attrs.values()

    def __contains__(self, name: object) -> bool:
        return name in self._node.raw_attrs

    def __iter__(self) -> Iterator[str]:
        return iter(self._node.raw_attrs)

    def __len__(self) -> int:
        return len(self._node.raw_attrs)

    def __repr__(self) -> str:
        return repr(self._node.raw_attrs)
