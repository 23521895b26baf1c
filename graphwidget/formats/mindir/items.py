"""What a name in a MindIR graph can stand for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from graphwidget.formats.mindir.fields import (
    DTYPES,
    AttributeField,
    AttributeType,
    describe,
    is_monad,
    is_sequence,
)
from graphwidget.formats.program import Block, Slot
from graphwidget.formats.protobuf import Message
from graphwidget.input_limits import check_limit
from graphwidget.tensors import Description, Tensor


@dataclass(frozen=True, eq=False)
class Literal:
    """A number or an option. It becomes an attribute of the op that reads it."""

    value: Any


@dataclass(frozen=True, eq=False)
class Closure:
    """A function with some arguments bound, or a choice among functions, yet to be called."""

    op: str
    operands: "tuple[Item, ...]"


# None is a monad, which carries no data. A block is a function.
Item: TypeAlias = "Slot | Literal | Closure | Block | tuple[Item, ...] | None"


def parts_of(item: Item) -> Iterator[Slot | Literal | Block]:
    """The leaves of tuples and closures, in order."""
    pending, count = [item], 0
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | Closure):
            inner = item if isinstance(item, tuple) else item.operands
            # Tuples that hold one another twice double at each level.
            check_limit("edges", count := count + len(inner))
            pending.extend(reversed(inner))
        elif item is not None:
            yield item


def slots_in(item: Item) -> list[Slot]:
    return [part for part in parts_of(item) if isinstance(part, Slot)]


def declared_item(declared: Message, name: str = "", depth: int = 0) -> Item:
    """New slots in the form that a `shape` attribute gives."""
    if is_monad(declared):
        return None
    entries = declared.messages(AttributeField.VALUES)
    if is_sequence(declared, depth) and entries:
        return tuple(declared_item(entry, name, depth + 1) for entry in entries)
    kind, tensors = declared.integer(AttributeField.TYPE), declared.messages(AttributeField.TENSORS)
    if kind == AttributeType.TENSORS and tensors:
        return Slot(name, Tensor(describe(tensors[0])))
    return Slot(name, Tensor(Description((), DTYPES[kind]) if kind in DTYPES else Description()))
