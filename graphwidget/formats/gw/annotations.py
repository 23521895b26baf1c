"""Annotations as fields of their part's record. Reading trusts only the declared type."""

import functools
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from graphwidget.formats.gw.fields import Fields
from graphwidget.home_folder import without_home
from graphwidget.model import Cluster, Node, Position, Value
from graphwidget.model.annotations import as_json, declared_on, facts_of, is_record
from graphwidget.model.part import Part

_fields_of = functools.cache(get_type_hints)


def reference(part: Node | Value | Cluster) -> object:
    if isinstance(part, Value):
        return [part.producer.id, part.index]
    return part.id if isinstance(part, Node) else part.path


def encode(part: Part, on: type[Part], literal: Callable[[Any], Any]) -> dict[str, Any]:
    def leaf(has_paths: bool, item: Any) -> Any:
        if isinstance(item, Node | Value | Cluster):
            return reference(item)
        if isinstance(item, float | np.floating):
            return repr(float(item))
        if has_paths and type(item) is str:
            return without_home(item)
        return literal(item.item() if isinstance(item, np.generic) else item)

    return {
        annotation.name: as_json(fact, functools.partial(leaf, annotation.has_paths))
        for annotation, fact in facts_of(part, on)
    }


class AnnotationReader:
    """`finders` give the node, value or cluster that a reference means, or raise `LookupError`."""

    def __init__(
        self, finders: Mapping[type, Callable[[Any], Part]], literal: Callable[[Any], Any]
    ) -> None:
        self._finders, self._literal = finders, literal
        self._declared = {
            on: {annotation.name: annotation for annotation in declared_on(on)}
            for on in (Part, Cluster, Node, Value)
        }

    def read(self, part: Part, on: type[Part], record: Fields) -> None:
        declared = self._declared[on]
        for annotation in [declared[name] for name in record.names if name in declared]:
            if (data := record.get(annotation.name, object, None)) is not None:
                try:
                    annotation.set(part, self._decode(data, annotation.kind, part))
                except (LookupError, TypeError, ValueError, RecursionError):
                    raise record.wrong(annotation.name) from None

    def _decode(self, data: Any, kind: Any, part: Part) -> Any:
        origin, inner = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            [only] = (option for option in inner if option is not NoneType)
            return None if data is None else self._decode(data, only, part)
        if origin is Literal:
            return inner[inner.index(data)]
        if origin is dict:
            return {k: self._decode(v, inner[1], part) for k, v in _checked(data, dict).items()}
        if origin in (list, tuple):
            entries = _checked(data, list | tuple)
            kinds = inner[:1] * len(entries) if origin is list or inner[-1] is ... else inner
            return origin(self._decode(e, k, part) for e, k in zip(entries, kinds, strict=True))
        if is_record(kind):
            # Fields that are None are left out, and a later release may add others.
            given = {**dict.fromkeys(kind._fields), **kind._field_defaults, **data}
            fields = _fields_of(kind).items()
            return kind(*(self._decode(given[name], hint, part) for name, hint in fields))
        if kind in self._finders:
            return self._finders[kind](data)
        if kind is Position:
            inputs = part.inputs if isinstance(part, Node) else ()
            return Position(range(len(inputs)).index(_checked(data, int)))
        if kind is float:
            return float(data)
        return _checked(self._literal(data), origin or kind)


def _checked(item: Any, kind: type | UnionType) -> Any:
    if not isinstance(item, kind):
        raise TypeError
    return item
