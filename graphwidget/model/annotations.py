"""Facts about a graph's parts that copies, .gw files and the page carry without knowing them.

A fact is built from None, bool, int, float, str, arrays, tuples, lists, dicts with string keys and
named tuples. It may refer to nodes, values, clusters and a node's input `Position`s. It is never
changed in place: copies of a graph share it.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from graphwidget.model.part import Part

P = TypeVar("P", bound=Part)
T = TypeVar("T")

GONE: Any = object()
"""Stands for a part that a copy of the graph lacks."""

_DECLARED: dict[tuple[str, str], "Annotation[Any, Any]"] = {}
_REFERRING: set[str] = set()


class Position(int):
    """One of the annotated node's inputs. It follows its edge when a copy leaves others out."""

    __slots__ = ()


class LazyTuple(Sequence[T]):
    """Stands for a long tuple whose entries are made when read. It is saved as that tuple."""

    def __init__(self, length: int, entry: Callable[[int], T]) -> None:
        self._places, self._entry = range(length), functools.cache(entry)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        at = self._places[index]
        return tuple(map(self._entry, at)) if isinstance(at, range) else self._entry(at)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self[:],)


class Annotation(Generic[P, T]):
    """Declares a fact. Do so in `model/facts`, so that it is known before any file is read.

    `on` is `Node`, `Value` or `Cluster`, or `Part` for the graph itself. `name` is the fact's field
    in a .gw file and on the wire, and never changes. The page is sent it if `shown`, with the
    numbers. If its texts may name files, `has_paths` keeps the home folder out of what is shared.
    """

    def __init__(
        self, name: str, on: type[P], kind: type[T], *, shown: bool = False, has_paths: bool = False
    ) -> None:
        self.name, self.on, self.kind = name, on, kind
        self.shown, self.has_paths = shown, has_paths
        if _DECLARED.setdefault((on.__name__, name), self) is not self:
            raise ValueError(f"{on.__name__} already has an annotation {name!r}.")
        if _can_refer(kind):
            _REFERRING.add(name)

    def of(self, part: P) -> T | None:
        return None if part.annotations is None else part.annotations.get(self.name)

    def set(self, part: P, fact: T | None) -> None:
        """None removes it, and so does False."""
        fact = None if fact is False else fact
        others = dict(part.annotations or ())
        if others.pop(self.name, None) is not None or fact is not None:
            part.annotations = (others if fact is None else {**others, self.name: fact}) or None


def declared_on(on: type[Part]) -> list[Annotation[Any, Any]]:
    return [annotation for annotation in _DECLARED.values() if annotation.on is on]


def facts_of(part: Part, on: type[Part]) -> Iterator[tuple[Annotation[Any, Any], Any]]:
    for name, fact in sorted((part.annotations or {}).items()):
        yield _DECLARED[on.__name__, name], fact


def may_refer(names: Iterable[str]) -> bool:
    """Whether one of these facts can refer to a part, and so must hear of its deletion."""
    return not _REFERRING.isdisjoint(names)


def carry(source: Part, target: Part, follow: Callable[[Any], Any]) -> None:
    """Give `target` the facts of `source`. `follow` gives a part's or position's twin, or `GONE`.

    A list loses the entries that refer to what is gone; any other fact that does is dropped whole.
    """
    if source.annotations:
        facts = ((name, _followed(fact, follow)) for name, fact in source.annotations.items())
        target.annotations = {name: fact for name, fact in facts if fact is not GONE} or None


def as_json(fact: Any, leaf: Callable[[Any], Any]) -> Any:
    """Named tuples become objects, without the fields that are None. `leaf` converts the rest."""
    if is_record(type(fact)):
        fact = {name: field for name, field in fact._asdict().items() if field is not None}
    if isinstance(fact, dict):
        return {name: as_json(field, leaf) for name, field in fact.items()}
    if isinstance(fact, list | tuple | LazyTuple):
        return [as_json(entry, leaf) for entry in fact]
    return leaf(fact)


def is_record(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


def _can_refer(kind: Any) -> bool:
    inner = get_type_hints(kind).values() if is_record(kind) else get_args(kind)
    return any(map(_can_refer, inner)) or Part in getattr(kind, "__mro__", ())


def _followed(fact: Any, follow: Callable[[Any], Any]) -> Any:
    if isinstance(fact, Part | Position):
        return follow(fact)
    if isinstance(fact, dict):
        items = ((name, _followed(field, follow)) for name, field in fact.items())
        return {name: field for name, field in items if field is not GONE}
    if not isinstance(fact, list | tuple):
        return fact
    entries = [_followed(entry, follow) for entry in fact]
    left = [entry for entry in entries if entry is not GONE]
    if is_record(type(fact)):
        return type(fact)(*left) if len(left) == len(entries) else GONE
    return type(fact)(left)
