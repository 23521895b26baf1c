"""`trace` and `record`: check the request, then hand it to the recorder of its framework."""

import functools
import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, ParamSpec

from graphwidget.capture.core.budget import DEFAULT_MAX_BYTES, checked_max_bytes
from graphwidget.capture.core.call import Call, parameters_of
from graphwidget.capture.core.failures import add_keep_hint
from graphwidget.capture.core.keep import Keep, checked_keep
from graphwidget.capture.core.labels import Labels
from graphwidget.capture.objects import runnable
from graphwidget.capture.registry import recorder_for
from graphwidget.capture.reruns.traced_call import trace_and_hold
from graphwidget.errors import GraphWidgetError, InvalidTypeError, InvalidValueError, suggestion
from graphwidget.extras import require
from graphwidget.model import Graph, Node

P = ParamSpec("P")


def _explaining_arguments(function: Callable[P, Graph]) -> Callable[P, Graph]:
    """Users pass the model's arguments as they would to the model."""
    options = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Graph:
        if unknown := [name for name in kwargs if name not in options]:
            raise InvalidTypeError(
                f"trace has no option {unknown[0]!r}.{suggestion(unknown[0], options)} "
                f"Pass the model's keyword arguments as a mapping: "
                f"trace(model, kwargs={{{unknown[0]!r}: ...}}), or trace(model, kwargs=batch)."
            )
        if len(args) > 3 or (len(args) == 3 and not isinstance(args[2], Mapping | None)):
            raise InvalidTypeError(
                "trace takes several arguments as one tuple, and keyword arguments as a mapping: "
                "trace(fn, (x, y)), or trace(fn, (x, y), kwargs={...})."
            )
        return function(*args, **kwargs)

    return checked


@_explaining_arguments
def trace(
    fn: Callable[..., Any],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    backward: bool | Callable[[Any], Any] = False,
    max_bytes: float = DEFAULT_MAX_BYTES,
    errors: Literal["raise", "keep"] = "raise",
    tokenizer: Any = None,
    keep: str | Iterable[str] | Callable[[Node], object] | None = None,
) -> Graph:
    """Run `fn(*args, **kwargs)` and return its graph, leaving no mark on the model.

    Args:
        fn: A module or function of PyTorch, JAX, NumPy, MLX, Paddle or MindSpore.
        args: A tuple of arguments, or one argument. A lone mapping whose keys are parameters
            of `fn`, such as a tokenizer's output, counts as `kwargs`.
        kwargs: Keyword arguments.
        backward: True to differentiate a scalar result, or a function from the result to a loss.
        max_bytes: How much of the values and gradients to keep. The rest keep their statistics
            and a preview.
        errors: "keep" returns the graph up to the op that raised.
        tokenizer: Its `decode` labels the `token` and `vocab` axes.
        keep: What gets the budget first, gradients included: globs for the paths of clusters and
            the names of ops, or a function of a node.
    """
    fn = runnable(fn)
    if not callable(fn):
        raise InvalidTypeError(f"trace needs a module or a function, got {type(fn).__name__}.")
    if not isinstance(backward, bool) and not callable(backward):
        raise InvalidTypeError(
            "backward must be True, False or a function from the result to a loss, "
            f"got {type(backward).__name__}."
        )
    if errors not in ("raise", "keep"):
        raise InvalidValueError(f"errors must be 'raise' or 'keep', got {errors!r}.")
    labels, wanted = Labels(fn, tokenizer), checked_keep(keep)
    positional, keywords = _arguments(fn, args, kwargs)
    call = Call(fn, positional, keywords, backward, checked_max_bytes(max_bytes), errors == "keep")
    module, _, name = recorder_for(call).partition(":")
    recorder = importlib.import_module(f"graphwidget.capture.frameworks.{module}")
    if wanted is not None and not name:
        raise InvalidValueError("keep= does not work through an adapter. Raise max_bytes instead.")
    try:
        # An adapter reads a finished graph, so there is no run to follow or to repeat.
        graph = (
            trace_and_hold(getattr(recorder, name), call, wanted) if name else recorder.trace(call)
        )
    except Exception as error:
        if not call.keep_errors and not isinstance(error, GraphWidgetError):
            add_keep_hint(error)
        raise
    labels.note(graph, (args, kwargs, tuple(keywords.values())))
    return graph


def record(
    model: Any = None,
    *,
    max_bytes: float = DEFAULT_MAX_BYTES,
    tokenizer: Any = None,
    keep: str | Iterable[str] | Callable[[Node], object] | None = None,
) -> AbstractContextManager[Graph]:
    """Record the PyTorch code in a `with` block, which has its usual effects and results.

    The graph is complete when the block ends. An exception passes through, and the graph then
    ends at the op that raised.

    Args:
        model: The module whose names the clusters and weights take.
        max_bytes: How much of the values and gradients to keep. The rest keep their statistics
            and a preview.
        tokenizer: Its `decode` labels the `token` and `vocab` axes.
        keep: What gets the budget first, as for `trace`.
    """
    torch = require("torch", extra="torch", purpose="record")
    if model is not None and not isinstance(model, torch.nn.Module):
        raise InvalidTypeError(
            f"record needs a torch.nn.Module or None, got {type(model).__name__}. "
            "For a function or another framework, use trace."
        )
    recording = _recording(model, checked_max_bytes(max_bytes), checked_keep(keep))
    return _labelled(recording, Labels(model, tokenizer))


@contextmanager
def _labelled(recording: AbstractContextManager[Graph], labels: Labels) -> Iterator[Graph]:
    graph = None
    try:
        with recording as graph:
            yield graph
    finally:
        if graph is not None:
            labels.note(graph)


@contextmanager
def _recording(model: Any, max_bytes: int, keep: Keep | None) -> Iterator[Graph]:
    from graphwidget.capture.frameworks.torch.recorder import TorchRecorder
    from graphwidget.capture.frameworks.torch.settings import usual_fast_paths
    from graphwidget.capture.frameworks.torch.training.optimizers import steps_left_out

    recorder = TorchRecorder.for_model(model, max_bytes, keep)
    with usual_fast_paths(), recorder.session.recording(recorder), steps_left_out(recorder.state):
        yield recorder.state.graph


def _arguments(
    fn: Callable[..., Any], args: Any, kwargs: Mapping[str, Any] | None
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if kwargs is None:
        kwargs = {}
    if not isinstance(kwargs, Mapping) or not all(isinstance(key, str) for key in kwargs):
        raise InvalidTypeError("kwargs must be a mapping from parameter names to arguments.")
    # A named tuple is one structured argument, not a list of them.
    if type(args) is tuple:
        return args, dict(kwargs)
    if isinstance(args, Mapping) and _names_parameters(args, fn):
        if repeated := [key for key in args if key in kwargs]:
            raise InvalidValueError(f"{repeated[0]!r} is given both in args and in kwargs.")
        return (), {**args, **kwargs}
    return (args,), dict(kwargs)


def _names_parameters(mapping: Mapping[Any, Any], fn: Callable[..., Any]) -> bool:
    parameters = parameters_of(fn)
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    known = [key in {p.name for p in named} for key in mapping]
    if not known or not all(isinstance(key, str) for key in mapping):
        return False
    takes_any_name = any(p.kind is p.VAR_KEYWORD for p in parameters)
    only_names = all(p.kind is p.VAR_KEYWORD for p in parameters)
    return all(known) or (takes_any_name and (any(known) or only_names))
