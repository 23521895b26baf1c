"""Runs the user's call when a button asks for it. js/src/host/runs.ts is the mirror."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from graphwidget.analysis.axes import axes_of_graph
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value, graph_of
from graphwidget.model.edits import EDIT_OP
from graphwidget.progress import reported_to
from graphwidget.view.edit_choices import Choice
from graphwidget.view.feed import Feed
from graphwidget.view.frame import Frame
from graphwidget.view.requests import check_current, checked_row, checked_window
from graphwidget.view.settings import ViewSettings
from graphwidget.view.transport import LONGEST_ID, Message
from graphwidget.view.what_if import Before, WhatIf

if TYPE_CHECKING:
    from graphwidget.analysis.compare import Comparison


def run(view: ViewSettings, feed: Feed, message: Message) -> None:
    """Unlike a request, this message is never sent twice, and is answered more than once."""

    def report(state: str, **fields: object) -> None:
        view.send({"id": str(message.get("id"))[:LONGEST_ID], "run": state, **fields})

    # An interrupt goes to the main thread, where it might end a cell and not this run.
    can_stop = threading.current_thread() is threading.main_thread()

    def advance(task: str, share: float) -> None:
        report("running", canStop=can_stop, task=task, share=share)

    try:
        action = _ACTIONS.get(str(message.get("action")))
        if action is None:
            raise GraphWidgetError("The request is of an unknown type.")
        frame = check_current(feed.frame, message)
        report("running", canStop=can_stop)
        with reported_to(advance):
            action(view, feed, frame, message)
        feed.flush_edits()
    except KeyboardInterrupt:
        report("stopped")
    except GraphWidgetError as error:
        report("failed", error=str(error))
    except (Exception, SystemExit) as error:
        report("failed", error=f"The call raised {type(error).__name__}: {error}")
    else:
        report("done")


def _recompute(view: ViewSettings, feed: Feed, frame: Frame, message: Message) -> None:
    """In a comparison, for each run that lacks it."""
    row = checked_row(frame, message)
    values = [frame.values[row]]
    compared = frame.compared_rows[row] if frame.comparison else None
    if compared and compared.a and graph_of(compared.a).editor.held_call:
        values.append(compared.a)
    for value in values:
        # Attention maps are worked out from the op's operands.
        operands = value.producer.inputs if message.get("part") == "attention" else ()
        if dropped := list(filter(_is_dropped, (value, *operands))):
            graph: Any = graph_of(value)
            graph.recompute(*dropped)
    if what_if := frame.what_if:
        view.graph = what_if._replace(comparison=_compared(what_if.comparison.a, frame.graph))
    elif len(values) > 1:
        feed.redraw_soon()


def _edit(view: ViewSettings, feed: Feed, frame: Frame, message: Message) -> None:
    value, earlier = frame.values[checked_row(frame, message)], frame.what_if
    window = None if message.get("window") is None else checked_window(message, value.tensor)
    choice = Choice(value, message.get("edit"), message.get("factor"), window)
    graph: Any = frame.graph
    edited = graph.rerun({value: choice.replacement})

    names = axes_of_graph(graph).names(value)
    sample = window[names.index("batch")].start if window and "batch" in names else 0
    before = Before(frame.comparison or graph, view.color_by, value.producer.id, value.index)
    if earlier is not None:
        before = earlier.before
    comparison = _compared(earlier.comparison.a if earlier else graph, edited)
    choices = (*(earlier.choices if earlier else ()), choice)
    with view.hold_sync():
        view.graph = WhatIf(comparison, choices, sample, before)
        view.color_by = "error"
        if value.producer.name in edited:
            readers = edited[value.producer.name].outputs[value.index].consumers
            if edit := next((node for node in readers if node.op == EDIT_OP), None):
                view.focus(edit)


def _profile(view: ViewSettings, feed: Feed, frame: Frame, message: Message) -> None:
    graph: Any = frame.graph
    graph.profile()


def _go_back(view: ViewSettings, feed: Feed, frame: Frame, message: Message) -> None:
    if frame.what_if is None:
        return
    before = frame.what_if.before
    is_on_edit = view.selected in frame.graph and frame.graph[view.selected].op == EDIT_OP
    with view.hold_sync():
        view.graph, view.color_by = before.subject, before.color_by
        original = frame.what_if.comparison.a
        if is_on_edit and before.selected in original:
            view.focus(original[before.selected].outputs[before.selected_output])


def _compared(original: Graph, edited: Graph) -> Comparison:
    from graphwidget.analysis.compare import compare  # The first picture need not wait for it.

    return compare(original, edited)


def _is_dropped(value: Value) -> bool:
    return any(tensor and tensor.state == "dropped" for tensor in (value.tensor, value.grad_tensor))


_ACTIONS: dict[str, Callable[[ViewSettings, Feed, Frame, Message], None]] = {
    "recompute": _recompute,
    "edit": _edit,
    "profile": _profile,
    "back": _go_back,
}
