"""Decides whose change holds when Python and the page write a trait at the same time.

js/src/host/settings-sync.ts is the mirror.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import anywidget
import traitlets


class SyncedWidget(anywidget.AnyWidget):
    """A change from the page is dropped if Python has written that trait since it was made.

    Messages wait while a cell runs, so the one that arrives last need not be the later one.
    """

    # The traits that both sides write. Those of one group only make sense together.
    _shared: ClassVar[tuple[tuple[str, ...], ...]] = ()

    # How often Python has written each of them. `get_state` fills it in.
    _revisions = traitlets.Any().tag(sync=True)
    # The revisions that the page had when it made its changes.
    _seen = traitlets.Any().tag(sync=True)

    _writes: Counter[str]
    _checked: dict[str, Any]
    _owed: set[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        widget = super().__new__(cls, *args, **kwargs)
        widget._writes = Counter()
        widget._checked = {}
        widget._owed = set()
        return widget

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        state = dict(super().get_state(key, drop_defaults))
        if "_revisions" in state:
            state["_revisions"] = dict(self._writes)
        return state

    def send_state(self, key: Any = None) -> None:
        if key is not None:
            names = {key} if isinstance(key, str) else set(key)
            if "_revisions" in names:
                names, self._owed = names | self._owed, set()
            written = [name for group in self._shared if names & set(group) for name in group]
            self._writes.update(written)
            key = sorted({*names, *written, "_revisions"} if written else names)
        super().send_state(key)

    def set_state(self, sync_data: dict[str, Any]) -> None:
        seen = sync_data.get("_seen") or {}
        current = {
            name: value
            for name, value in sync_data.items()
            if name not in ("_seen", "_revisions")
            and seen.get(name, self._writes[name]) >= self._writes[name]
        }
        accepted = self._accept(current)
        with self._unvalidated(accepted):
            super().set_state(accepted)
        if corrected := [name for name in current if accepted[name] != current[name]]:
            self.send_state(corrected)

    def _accept(self, changes: dict[str, Any]) -> dict[str, Any]:
        """What the page's changes become. They skip the checks that a user's values get."""
        return changes

    def _assign(self, **values: Any) -> None:
        """Set valid values as one change, so that no observer sees half of it."""
        with self.hold_sync(), self._unvalidated(values), self.hold_trait_notifications():
            for name, value in values.items():
                setattr(self, name, value)

    def _resend(self, *names: str) -> None:
        """Count as written, changed or not. It goes out with whatever else is being held."""
        self._owed |= set(names)
        self._revisions = object()

    def _is_checked(self, name: str, value: object) -> bool:
        """By value, since an observer may set the same trait to something else meanwhile."""
        return name in self._checked and self._checked[name] is value

    @contextmanager
    def _unvalidated(self, values: dict[str, Any]) -> Iterator[None]:
        outer, self._checked = self._checked, values
        try:
            yield
        finally:
            self._checked = outer
