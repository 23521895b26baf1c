"""The edits that a page may choose. Each is a replacement for `rerun`, and the same as Python."""

import math
from typing import Any

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Value

KINDS = ("zero", "scale", "mean")

Window = tuple[range, ...]


class Choice:
    """An edit of a value, or of a window of it. It holds no part of a graph."""

    def __init__(self, value: Value, kind: object, factor: Any, window: Window | None) -> None:
        if kind not in KINDS:
            raise GraphWidgetError(f"An edit is one of {', '.join(KINDS)}.")
        if kind == "scale" and not (type(factor) in (int, float) and abs(factor) < math.inf):
            raise GraphWidgetError("The factor must be a finite number.")
        if kind != "zero" and not any(name in (value.dtype or "") for name in ("float", "complex")):
            raise GraphWidgetError(
                f"{value.name!r} is of type {value.dtype}: it can only be zeroed."
            )
        self._kind, self._factor = kind, float(factor) if kind == "scale" else 1.0
        self._index = None if window is None else tuple(map(_slice, window))
        self._subscript = "" if window is None else _subscript(window, value.shape or ())
        self._node, self._name = value.producer.name, value.name
        self._output = value.index
        self._is_immutable = False
        # The `edit` node shows this as its argument.
        self.__name__ = self._verb + (f" {self._subscript}" if self._subscript else "")

    @property
    def replacement(self) -> object:
        return 0 if self._kind == "zero" and self._index is None else self

    def __call__(self, x: Any) -> Any:
        part = x if self._index is None else x[self._index]
        new = (
            0
            if self._kind == "zero"
            else part.mean()
            if self._kind == "mean"
            else part * self._factor
        )
        if self._index is None:
            return new
        self._is_immutable = type(x).__module__.startswith("jax")
        if self._is_immutable:
            return x.at[self._index].set(new)
        x[self._index] = new
        return x

    @property
    def text(self) -> str:
        change = {"zero": "set to 0", "mean": "set to its mean"}
        return f"{self._name}{self._subscript} {change.get(self._kind, f'× {self._factor:g}')}"

    def python(self, graph: str, function: str) -> tuple[str, str]:
        """What must be defined first, under the name `function`; and the call on `graph`."""
        target = repr(self._node)
        if self._output:
            target = f"{graph}[{target}].outputs[{self._output}]"
        part = f"x{self._subscript}"
        new = {"zero": "0", "mean": f"{part}.mean()"}.get(self._kind, f"{part} * {self._factor!r}")
        definition = ""
        if self._index is None:
            function = new if self._kind == "zero" else f"lambda x: {new}"
        elif self._is_immutable:
            function = f"lambda x: x.at{self._subscript}.set({new})"
        else:
            definition = f"def {function}(x):\n    {part} = {new}\n    return x\n\n"
        return definition, f"{graph}.rerun({{{target}: {function}}})"

    @property
    def _verb(self) -> str:
        return f"scale by {self._factor:g}" if self._kind == "scale" else str(self._kind)


def python_for(choices: tuple[Choice, ...], graph: str) -> str:
    """Code that leaves the edited run in `edited`. Each edit names a node of the run before it."""
    result = "edited" if not graph.startswith("edited") else "edited_again"
    definitions, calls = [], []
    for number, choice in enumerate(choices, 1):
        definition, call = choice.python(graph, f"edit_{number}" if number > 1 else "edit")
        definitions.append(definition)
        calls.append(f"{result} = {call}")
        graph = result
    return "".join(definitions) + "\n".join(calls)


def _slice(span: range) -> slice:
    return slice(span.start, span.stop, span.step)


def _subscript(window: Window, shape: tuple[Any, ...]) -> str:
    def term(span: range, size: int) -> str:
        if len(span) == 1:
            return str(span.start)
        ends = f"{span.start or ''}:{span.stop if span.stop < size else ''}"
        return ends if span.step == 1 else f"{ends}:{span.step}"

    return f"[{', '.join(map(term, window, shape))}]"
