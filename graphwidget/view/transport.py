"""Routes the page's messages. js/src/host/kernel-host.ts is the mirror."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Value
from graphwidget.view import requests
from graphwidget.view.assets import read_asset
from graphwidget.view.feed import Feed

SUMMARIZE_SECONDS = 1.0
LONGEST_ID = 64

Message = dict[str, Any]

_log = logging.getLogger("graphwidget")


class Transport:
    """A notice goes to its handler. Any other message with an id is a request, and is answered."""

    def __init__(
        self,
        feed: Feed,
        send: Callable[[Message, list[bytes]], None],
        on_show: Callable[[], Iterable[Value]] = tuple,
    ) -> None:
        self._on_show = on_show
        self._feed = feed
        self._send = send
        self._notices: dict[str, Callable[[Message], None]] = {
            "summarize": self._summarize,
            "history": lambda _: feed.publish(whole_history=True),
        }

    def on_notice(self, kind: str, handler: Callable[[Message], None]) -> None:
        self._notices[kind] = handler

    def receive(self, _widget: object, message: object, _buffers: object) -> None:
        if not isinstance(message, dict) or self._feed.frame is None:
            return
        kind = message.get("type")
        if isinstance(kind, str) and kind in self._notices:
            self._notices[kind](message)
        elif isinstance(message.get("id"), str):
            content, buffers = self.reply(message)
            self._send({**content, "id": message["id"][:LONGEST_ID]}, buffers)

    def reply(self, request: Message) -> requests.Reply:
        if request.get("type") == "assets":
            return {}, [read_asset("app.js.gz"), read_asset("engine.js.gz")]
        frame = self._feed.whole_frame(request.get("step"))
        try:
            return requests.answer(frame, request)
        except requests.ChangedSinceError as error:
            if frame is not None and frame is self._feed.frame:
                frame.summarize(0)
                self._feed.publish()
            return {"error": str(error)}, []
        except GraphWidgetError as error:
            return {"error": str(error)}, []
        except Exception as error:
            # The page waits for every request, so even a fault must be answered.
            _log.exception("graphwidget could not answer a request")
            return {"error": f"{type(error).__name__}: {error}"}, []

    def _summarize(self, _: Message) -> None:
        frame = self._feed.frame
        if frame is not None and not frame.complete:
            frame.summarize(SUMMARIZE_SECONDS, self._on_show())
        # An export may have done the work, and the page still waits for it.
        self._feed.publish()
