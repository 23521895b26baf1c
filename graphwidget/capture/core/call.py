"""One checked request to `trace`, as every recorder receives it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from graphwidget.capture.core.containers import IsLeaf, leaves
from graphwidget.errors import InvalidTypeError, InvalidValueError

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Director(Protocol):
    """Sets up a run, and takes from it what another run needs. A call may take several runs."""

    def begin(self, recorder: Any) -> None:
        """Before the recorder has touched anything."""

    def ready(self, recorder: Any) -> None:
        """The recorder has saved all that it will put back."""


@dataclass(frozen=True)
class Call:
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    backward: bool | Callable[[Any], Any]
    max_bytes: int
    keep_errors: bool
    director: Director | None = None

    @property
    def name(self) -> str:
        """The function's name, or the class of a module."""
        fn = self.fn
        while isinstance(fn, functools.partial):
            fn = fn.func
        name = getattr(fn, "__name__", None)
        return name.strip("<>") if isinstance(name, str) else type(fn).__name__

    def named_arguments(self) -> list[tuple[str, Any]]:
        """`args`, then `kwargs`, each under the name of the parameter that receives it."""
        return [*by_name(self.fn, self.args), *self.kwargs.items()]

    def inputs(self, is_leaf: IsLeaf) -> list[tuple[str, Any]]:
        """The arrays among the arguments, with names such as `x` and `batch.ids`."""
        return [
            leaf for name, value in self.named_arguments() for leaf in leaves(value, is_leaf, name)
        ]

    def run(self, fn: Callable[..., Any], convert: Callable[[str, Any], Any]) -> Any:
        """Call `fn` with `convert(name, argument)` in place of each argument."""
        values = [convert(name, value) for name, value in self.named_arguments()]
        count = len(self.args)
        return fn(*values[:count], **dict(zip(self.kwargs, values[count:], strict=True)))

    def loss_of(self, result: Any, is_leaf: IsLeaf) -> Any:
        """The array of one element that `backward` asks to differentiate."""
        custom = callable(self.backward)
        loss = self.backward(result) if callable(self.backward) else result
        subject = "The function given as backward= must return" if custom else "backward=True needs"
        advice = "" if custom else " Pass a function instead, such as backward=lambda y: y.sum()."
        if not is_leaf(loss):
            raise InvalidTypeError(f"{subject} a scalar array, got {type(loss).__name__}.{advice}")
        shape = tuple(getattr(loss, "shape", ()))
        if any(size != 1 for size in shape):
            raise InvalidValueError(f"{subject} a scalar, got shape {shape}.{advice}")
        return loss


def by_name(fn: Callable[..., Any], args: tuple[Any, ...]) -> list[tuple[str, Any]]:
    """Each positional argument with the name of the parameter that receives it."""
    parameters = parameters_of(fn)
    names = [p.name for p in parameters if p.kind in _POSITIONAL]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    names += [f"{rest}.{i}" for i in range(len(args) - len(names))]
    return list(zip(names, args, strict=False))


def parameters_of(fn: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters of a function, or of the method that calling a module ends up in."""
    fn = getattr(fn, "_orig_mod", fn)  # What torch.compile wraps.
    methods = (getattr(fn, name, None) for name in ("forward", "construct"))
    target = fn if inspect.isclass(fn) else next(filter(callable, methods), fn)
    try:
        return list(inspect.signature(target).parameters.values())
    except (TypeError, ValueError):
        return []
