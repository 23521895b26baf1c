"""A view's life in an IPython kernel: its saved output, and what holds it."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

from graphwidget.kernel import in_kernel
from graphwidget.view import compat, lifetime
from graphwidget.view.saved_output import SavedOutput, is_picture
from graphwidget.view.stepping import SteppedView
from graphwidget.view.transport import Transport

# By model id: what brings a displayed view's saved output up to date.
_refreshers: dict[str, weakref.WeakMethod[Callable[[], None]]] = {}
_last_request: str | None = None


class NotebookView(SteppedView):
    """Until a page has drawn it, the saved output is a table of the modules."""

    _transport: Transport
    _saved: SavedOutput | None = None
    _has_picture = False
    _summary_is_stale = False
    # ipywidgets 7 defines this, and IPython would then not call `_repr_mimebundle_`.
    _ipython_display_ = None

    def _summary(self, *, quickly: bool = False) -> tuple[str, str] | None:
        """HTML and text. None if that would hold up the first picture."""
        raise NotImplementedError

    def _let_go(self) -> None:
        """Drop the graph, without a message or a callback."""
        raise NotImplementedError

    def _join_notebook(self) -> None:
        self._transport.on_notice("picture", self._take_picture)
        self._transport.on_notice("gone", lambda _: self._on_outputs_gone())
        if in_kernel():
            _follow_cells(sys.modules["IPython"].get_ipython())
            lifetime.hold_weakly(self)

    def _leave_notebook(self) -> None:
        lifetime.forget(self.model_id)
        _refreshers.pop(self.model_id, None)
        if self._saved is not None:
            self._saved.clear()
            self._saved = None

    def _display_saved_output(self) -> None:
        lifetime.hold_for_cell(self, _running_cell_id())
        _refreshers[self.model_id] = weakref.WeakMethod(self._refresh_saved_output)
        summary = self._summary(quickly=True)
        self._saved = SavedOutput(self.model_id)
        self._saved.show_summary(*(summary or ("", "")), update=False)
        self._has_picture, self._summary_is_stale = False, summary is None

    def _refresh_saved_output(self) -> None:
        if self._saved is None:
            return
        self._feed.flush()
        if self._summary_is_stale and not self._has_picture and (summary := self._summary()):
            self._summary_is_stale = False
            self._saved.show_summary(*summary, update=True)
            # A page may have drawn while the cell ran. Its word has not been read yet.
            self.send({"id": "picture lost"})

    def _take_picture(self, request: dict[str, Any]) -> None:
        """Without `png`, the page has written the picture into the notebook itself."""
        png: Any = request.get("png")
        width: Any = request.get("width")
        if png is None:
            self._has_picture = True
        elif self._saved is not None and is_picture(png, width):
            self._has_picture = True
            self._saved.show_picture(png, width, repr(self))
        self.send({"id": "picture taken"})

    def _on_outputs_gone(self) -> None:
        if self._saved is not None and lifetime.release(self.model_id):
            # `DisplayHandle.update` replaces the widget's output and leaves this one.
            self._saved.clear()
            self._saved = None
            lifetime.collect_soon()

    def __del__(self) -> None:
        if self.comm is not None and not sys.is_finalizing():
            # A copy of the cell may still show the saved output.
            self._saved = None
            self._let_go()
            lifetime.close_soon(self)


def _running_cell_id() -> str | None:
    metadata = compat.running_request().get("metadata") or {}
    cell_id = metadata.get("cellId") or (metadata.get("colab") or {}).get("cell_id")
    return cell_id if isinstance(cell_id, str) else None


@functools.cache
def _follow_cells(shell: Any) -> None:
    shell.events.register("pre_run_cell", _before_cell)
    shell.events.register("post_run_cell", _after_cell)


def _before_cell(_: object = None) -> None:
    global _last_request
    # `%%capture` and `%rerun` run cells inside a cell, whose outputs stay.
    request = compat.running_request()
    if request.get("msg_id") != _last_request:
        _last_request = request.get("msg_id")
        lifetime.collect()
        if cell_id := _running_cell_id():
            lifetime.release_cell(cell_id)


def _after_cell(_: object = None) -> None:
    _refresh_saved_outputs()
    lifetime.collect_soon()


def _refresh_saved_outputs() -> None:
    for method in list(_refreshers.values()):
        if refresh := method():
            refresh()
