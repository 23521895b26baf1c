"""The numbers of a large graph, which follow its first picture a piece at a time.

Until the last piece, a packet has the summaries of the values on show alone. Sending each piece
along with those before it would take time and bytes by the square of the graph's size.
"""

import time
from collections.abc import Iterable

from graphwidget.model import Value
from graphwidget.view.wire.numbers import Encodable, common_header, slots_of
from graphwidget.view.wire.packet import pack
from graphwidget.view.wire.summaries import Summaries, SummaryEncoder, encode_presence, encode_some

SLOTS_IN_PIECE = 128


class Backlog:
    def __init__(self, frame: Encodable) -> None:
        self._values = frame.values
        self._slots = slots_of(frame.values)
        self._header = common_header(frame)
        self._presence = encode_presence(self._slots)
        self._encoder: SummaryEncoder | None = None
        self._done = 0

    def advance(self, deadline: float) -> Summaries | None:
        """All summaries, if they are finished by then. It does one piece at least."""
        self._encoder = encoder = self._encoder or SummaryEncoder(self._slots)
        while self._done < len(self._slots):
            end = min(self._done + SLOTS_IN_PIECE, len(self._slots))
            try:
                encoder.add(range(self._done, end), read_deferred=True)
            except BaseException:  # After an interrupt, half a piece would be encoded twice.
                self._encoder, self._done = None, 0
                raise
            self._done = end
            if time.monotonic() >= deadline:
                return None
        return encoder.finish()

    def packet(self, on_show: Iterable[Value]) -> bytes:
        wanted = set(on_show)
        rows = [row for row, value in enumerate(self._values) if value in wanted]
        some = encode_some(self._slots, (2 * row + part for row in rows for part in (0, 1)))
        header = {
            **self._header,
            "pending": len(self._slots) - self._done + 1,
            "summaries": {**some.header, "presence": self._presence},
            "progress": self._done / len(self._slots),
            "exclusions": {},
            **dict.fromkeys(("finding", "diagnosis", "comparison")),
        }
        return pack(header, some.body, level=1)
