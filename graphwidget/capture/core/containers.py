"""The arrays inside nested arguments and results, named by position or path."""

import copy
import dataclasses
import types
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from typing import Any

IsLeaf = Callable[[Any], bool]

_OPAQUE = (str, bytes, int, float, complex, type(None), type, types.ModuleType)
# Past this many objects in a row, attributes lead into unrelated machinery such as loggers.
_OBJECT_DEPTH = 4


def leaves(tree: Any, is_leaf: IsLeaf, name: str = "") -> list[tuple[str, Any]]:
    """Each array in `tree`, in order, with its path under `name`, such as `1.0` or `cache.keys`.

    Callable objects are not entered: a module's weights are not arguments.
    """
    found = []
    seen_objects: set[int] = set()
    pending: list[tuple[str, Any, tuple[int, ...], int]] = [(name, tree, (), 0)]
    while pending:
        path, item, around, depth = pending.pop()
        if is_leaf(item):
            found.append((path, item))
            continue
        if isinstance(item, _OPAQUE) or id(item) in around or id(item) in seen_objects:
            continue
        entries = _entries(item)
        if entries is None:
            if callable(item) or depth == _OBJECT_DEPTH:
                continue
            seen_objects.add(id(item))
            entries, depth = attributes_of(item), depth + 1
        around = (*around, id(item))
        pending.extend(
            (join_path(path, key), child, around, depth)
            for key, child in reversed(entries)
            if not isinstance(child, _OPAQUE) or is_leaf(child)
        )
    return found


def outputs_of(result: Any, is_leaf: IsLeaf) -> list[tuple[str, Any]]:
    """The arrays of a result. One that stands alone is called `output`."""
    return [(path or "output", leaf) for path, leaf in leaves(result, is_leaf)]


def replace_leaves(tree: Any, is_leaf: IsLeaf, replace: Callable[[Any], Any]) -> Any:
    """`tree` with other arrays in it. Only the containers that hold one are copied."""
    return replace_named_leaves(tree, is_leaf, lambda _, leaf: replace(leaf))


def replace_named_leaves(
    tree: Any, is_leaf: IsLeaf, replace: Callable[[str, Any], Any], name: str = ""
) -> Any:
    """Like `replace_leaves`, but `replace` is given each array's path too."""

    def visit(path: str, item: Any, around: tuple[int, ...], depth: int) -> Any:
        if is_leaf(item):
            return replace(path, item)
        if isinstance(item, _OPAQUE) or id(item) in around:
            return item
        entries = _entries(item)
        if entries is None:
            if callable(item) or depth == _OBJECT_DEPTH:
                return item
            entries, depth = attributes_of(item), depth + 1
        around = (*around, id(item))
        new = {key: visit(join_path(path, key), child, around, depth) for key, child in entries}
        changed = {key: new[key] for key, child in entries if new[key] is not child}
        return _rebuilt(item, new.values(), changed) if changed else item

    return visit(name, tree, (), 0)


def is_code(item: Any) -> bool:
    """Callable, but for a PyTorch module without `forward`, as an older key-value cache is."""
    forward = getattr(type(item), "forward", None)
    return callable(item) and getattr(forward, "__name__", None) != "_forward_unimplemented"


def join_path(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def _rebuilt(item: Any, children: Iterable[Any], changed: dict[Any, Any]) -> Any:
    if isinstance(item, tuple):
        kind: Any = type(item)
        return kind._make(children) if hasattr(item, "_make") else kind(children)
    if isinstance(item, Mapping) and not isinstance(item, MutableMapping):
        kind = type(item)
        return kind({**item, **changed})
    twin = copy.copy(item)
    for key, child in changed.items():
        if isinstance(twin, MutableMapping | list | deque):
            twin[key] = child
        else:
            object.__setattr__(twin, key, child)
    return twin


def _entries(item: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(item, Mapping):
        return list(item.items())
    if isinstance(item, tuple):
        fields = getattr(item, "_fields", None) or getattr(item, "__match_args__", ())
        return list(zip(fields, item, strict=True) if len(fields) == len(item) else enumerate(item))
    if isinstance(item, list | deque):
        return list(enumerate(item))
    if dataclasses.is_dataclass(item) and not callable(item):
        return [(field.name, getattr(item, field.name, None)) for field in dataclasses.fields(item)]
    return None


def attributes_of(item: Any) -> list[tuple[Any, Any]]:
    slots = [
        name
        for cls in type(item).__mro__
        if "__slots__" in vars(cls)
        for name, member in vars(cls).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    return [*getattr(item, "__dict__", {}).items(), *((s, getattr(item, s, None)) for s in slots)]
