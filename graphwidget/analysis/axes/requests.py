"""The user's calls: checks their arguments, and says what is wrong with them."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphwidget.analysis.axes.graph_axes import axes_of_graph
from graphwidget.errors import InvalidTypeError, InvalidValueError, UnknownNameError, suggestion
from graphwidget.model import Value, graph_of
from graphwidget.model.facts import AXES
from graphwidget.model.facts.axes import GivenAxes


def name_axes(value: Value, names: Sequence[Any], labels: Any) -> None:
    if len(names) == 1 and isinstance(names[0], tuple | list):
        names = names[0]
    if value.shape is None:
        raise InvalidValueError(
            f"The shape of {value.name!r} is unknown, so it has no axes to name."
        )
    for name in names:
        if name is not None and not (isinstance(name, str) and name):
            raise InvalidTypeError(f"An axis is named by a string or None, got {name!r}.")
    if len(names) != len(value.shape):
        raise InvalidValueError(
            f"{value.name!r} is {value.type_text()}, so it needs "
            f"{_counted(len(value.shape), 'name')}, not {len(names)}. "
            "Pass None for an axis that you do not name."
        )
    if not isinstance(labels, Mapping | None):
        raise InvalidTypeError(
            f"labels must map an axis's name to its strings, got {type(labels).__name__}."
        )
    checked = {name: _checked(value, names, name, texts) for name, texts in (labels or {}).items()}
    AXES.set(value, GivenAxes(tuple(names), checked or None) if any(names) else None)


def labels_of(value: Value, axis: Any, sample: Any) -> list[str] | None:
    axes = axes_of_graph(graph_of(value))
    names = axes.names(value)
    if isinstance(axis, str):
        if axis not in names:
            raise UnknownNameError(f"{value.name!r} has no axis {axis!r}: its axes are {names}.")
        places = [place for place, name in enumerate(names) if name == axis]
    else:
        places = [_position(axis, len(names), f"{value.name!r} has {_counted(len(names), 'axis')}")]
    at = {} if sample is None else _at_sample(value, names, sample)
    first, *others = (axes.labels(value, place, at) for place in places)
    if any(other != first for other in others):
        raise InvalidValueError(
            f"Axes {' and '.join(map(str, places))} of {value.name!r} are both named {axis!r}, "
            "and their labels differ. Pass the axis's number."
        )
    return first


def _at_sample(value: Value, names: tuple[str | None, ...], sample: Any) -> dict[int, int]:
    if "batch" not in names:
        raise InvalidValueError(f"{value.name!r} has no axis 'batch': its axes are {names}.")
    size = (value.shape or ())[names.index("batch")]
    if not isinstance(size, int):
        return {}
    position = _position(sample, size, f"{value.name!r} has {_counted(size, 'sample')}")
    return {place: position for place, name in enumerate(names) if name == "batch"}


def _position(given: Any, count: int, fact: str) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Integral):
        raise InvalidTypeError(f"{fact}; expected the number of one, got {given!r}.")
    if not -count <= int(given) < count:
        raise InvalidValueError(f"{fact}, so {given} is out of range.")
    return int(given) % count


def _checked(value: Value, names: Sequence[str | None], name: Any, texts: Any) -> tuple[str, ...]:
    known = [known for known in names if known]
    if name not in known:
        raise UnknownNameError(
            f"labels has the key {name!r}, which is none of the names {tuple(known)}."
            f"{suggestion(str(name), known)}"
        )
    if isinstance(texts, str | bytes | Mapping | set) or not isinstance(texts, Iterable):
        raise InvalidTypeError(
            f"The labels of {name!r} must be a sequence of strings, got {type(texts).__name__}."
        )
    labels = tuple(map(str, texts.tolist() if hasattr(texts, "tolist") else texts))
    for size in (
        size for size, known in zip(value.shape or (), names, strict=True) if known == name
    ):
        if size != len(labels):
            length = _counted(size, "position") if isinstance(size, int) else "no fixed size"
            raise InvalidValueError(
                f"The axis {name!r} of {value.name!r} has {length}, "
                f"but got {_counted(len(labels), 'label')}."
            )
    return labels


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else 'axes' if noun == 'axis' else f'{noun}s'}"
