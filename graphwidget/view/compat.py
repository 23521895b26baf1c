"""Everything private that the view needs of ipywidgets, traitlets and IPython.

tests/view/test_compat.py checks each assumption.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import ipywidgets


def widget_table() -> dict[str, Any]:
    """ipywidgets' own table of open widgets; empty if it is not where version 7 or 8 has it."""
    table = getattr(ipywidgets.widgets.widget, "_instances", None)
    if table is None:
        table = vars(ipywidgets.Widget).get("widgets")
    return table if isinstance(table, dict) else {}


def message_handler(widget: ipywidgets.Widget) -> Callable[[Any], None] | None:
    """The bound method that a widget registers with its comm."""
    return getattr(widget, "_handle_msg", None)


def set_silently(widget: ipywidgets.Widget, **values: object) -> None:
    """Set traits with no validator, observer or message, as is needed in `__del__`."""
    getattr(widget, "_trait_values", {}).update(values)


def running_request() -> dict[str, Any]:
    """The message that the kernel is executing; empty outside a kernel."""
    ipython = sys.modules.get("IPython")
    return getattr(ipython and ipython.get_ipython(), "parent_header", None) or {}
