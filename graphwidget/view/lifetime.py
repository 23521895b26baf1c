"""Lets a widget go once no output shows it and nothing else holds it.

ipywidgets and the comm each hold a widget until it is closed. Here both hold it weakly, and
each output that shows it holds it instead.
"""

from __future__ import annotations

import asyncio
import weakref
from contextlib import suppress
from typing import Any

import ipywidgets

from graphwidget.collector import collect_now
from graphwidget.view.compat import message_handler, widget_table

# The collector holds up the kernel's messages, such as those of the view that replaces the old one.
# One run then also serves all the views that a page reports together.
COLLECT_AFTER_SECONDS = 0.2

# By model id: the widget, and the ids of the cells that displayed it. None is an unknown cell.
_displayed: dict[str, tuple[Any, set[str | None]]] = {}
_loops: dict[str, asyncio.AbstractEventLoop] = {}
_garbage_waits = False


def hold_weakly(widget: Any) -> None:
    """Where that cannot be done, the widget lives until it is closed, as any other does."""
    table, method = widget_table(), message_handler(widget)
    if method is None or widget.model_id not in table:
        return
    try:
        _loops[widget.model_id] = asyncio.get_running_loop()
    except RuntimeError:
        return
    handler = weakref.WeakMethod(method)
    widget.comm.on_msg(lambda message: (handle := handler()) and handle(message))
    # It stays in the table, from which a reloaded page learns of it.
    table[widget.model_id] = weakref.proxy(widget)


def close_soon(widget: Any) -> None:
    """For `__del__`, which may run on any thread and amid a loop over the table."""
    loop = _loops.pop(widget.model_id, None)
    if loop is None:
        widget.close()
        return
    widget_table()[widget.model_id] = widget
    with suppress(RuntimeError):  # The kernel is shutting down.
        loop.call_soon_threadsafe(widget.close)


def forget(model_id: str) -> None:
    _displayed.pop(model_id, None)
    _loops.pop(model_id, None)


def hold_for_cell(widget: Any, cell_id: str | None) -> None:
    _displayed.setdefault(widget.model_id, (widget, set()))[1].add(cell_id)


def release_cell(cell_id: str) -> None:
    """The cell is run again, so its outputs are gone."""
    for model_id, (_, cells) in list(_displayed.items()):
        if cell_id in cells:
            cells.remove(cell_id)
            if not cells:
                release(model_id)


def release(model_id: str) -> bool:
    """No cell shows the widget any more. False if an `Output` widget still does."""
    global _garbage_waits
    if _in_output_widget(model_id):
        return False
    if _displayed.pop(model_id, None):
        _garbage_waits = True
    return True


def collect() -> None:
    """A graph is made of cycles, and the collector does not know how large its tensors are."""
    global _garbage_waits
    if _garbage_waits:
        _garbage_waits = False
        collect_now()


def collect_soon() -> None:
    if _garbage_waits:
        try:
            asyncio.get_running_loop().call_later(COLLECT_AFTER_SECONDS, collect)
        except RuntimeError:
            collect()


def _in_output_widget(model_id: str) -> bool:
    # By type, since a proxy in the table may die at any moment.
    holders = [w for w in list(widget_table().values()) if issubclass(type(w), ipywidgets.Output)]
    return any(
        isinstance(data, dict) and data.get("model_id") == model_id
        for holder in holders
        for output in holder.outputs
        for data in output.get("data", {}).values()
    )
