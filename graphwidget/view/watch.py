"""`watch`: a live view of a PyTorch training loop."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from graphwidget.analysis.axes import carry_axes
from graphwidget.capture.core.budget import DEFAULT_MAX_BYTES
from graphwidget.capture.core.keep import checked_keep
from graphwidget.capture.core.labels import Labels
from graphwidget.capture.core.own_errors import Shield, warn
from graphwidget.errors import GraphWidgetError, InvalidTypeError, InvalidValueError
from graphwidget.model import Graph, Node, analyses, new_graph
from graphwidget.view.feed import Feed
from graphwidget.view.history import DEFAULT_STEPS
from graphwidget.view.widget import GraphView

WAITING = "Waiting for the first training step."
# The usual picture, and the charts below it.
HEIGHT = 750


@contextmanager
def watch(
    model: Any,
    *,
    every: int = 1,
    history: int = DEFAULT_STEPS,
    max_bytes: int = DEFAULT_MAX_BYTES,
    stop_on_nonfinite: bool = False,
    tokenizer: Any = None,
    keep: str | Iterable[str] | Callable[[Node], object] | None = None,
) -> Iterator[GraphView]:
    """Record every `every`-th training step of `model` into the view that this yields.

    `history` is the most steps to keep. `stop_on_nonfinite` ends the loop, with a
    GraphWidgetError, at the first step with a NaN or Inf, recorded or not, before its update.
    The `decode` of `tokenizer` labels the `token` and `vocab` axes. `keep` says what gets the
    budget first, as for `trace`.
    """
    if not any(cls.__module__ == "torch.nn.modules.module" for cls in type(model).__mro__):
        raise InvalidTypeError(
            f"watch needs a torch.nn.Module, got {type(model).__name__}. "
            "With other frameworks, call view.push(gw.trace(...)) in the loop."
        )
    if type(every) is not int or every < 1:
        raise InvalidValueError(f"every must be a whole number, at least 1; got {every!r}.")
    from graphwidget.capture.frameworks.torch.training.steps import sample_steps

    labels, wanted = Labels(model, tokenizer), checked_keep(keep)
    feed = Feed(history)
    waiting = new_graph(type(model).__name__)
    waiting.notes.append(WAITING)
    view = GraphView(waiting, color_by="grad", height=HEIGHT, _feed=feed)
    shield = Shield()

    def show(step: int, graph: Graph) -> None:
        finding = None
        with shield("show", step):
            labels.note(graph)
            carry_axes(view.graph, graph, same_inputs=False)
            if view.comm is not None:
                view.push(graph, step)
        if stop_on_nonfinite:
            with shield("check", step):
                finding = analyses(graph).find_nonfinite()
        if finding:
            raise GraphWidgetError(f"Stopped at step {step}. {finding.message}") from None

    def explain(reason: str) -> None:
        waiting.notes[:] = [reason]
        with shield("show", 0):
            waiting.editor.changed()
            feed.flush()

    try:
        with sample_steps(
            model,
            every=every,
            max_bytes=max_bytes,
            keep=wanted,
            on_step=show,
            on_no_step=explain,
            guards_weights=stop_on_nonfinite,
        ):
            yield view
    finally:
        # The last step may still be waiting for its timer.
        if view.comm is not None:
            with shield("show", max(view.steps, default=0)):
                feed.flush()
    if waiting.notes != [WAITING]:
        warn(waiting.notes[0])
