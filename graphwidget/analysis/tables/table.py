"""A table that fits a terminal and shows as HTML, and the way that its numbers are written."""

import html
import shutil
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

_GAP = "  "
_NARROWEST = 12
_USUAL_WIDTH = 100


class Column(NamedTuple):
    title: str
    is_number: bool = False


class Table:
    """The first cell of a line is indented by spaces. `total` is set apart."""

    def __init__(
        self,
        columns: Sequence[Column],
        lines: Sequence[Sequence[str]],
        total: Sequence[str] | None,
        notes: Sequence[str],
        title: str = "",
    ) -> None:
        self._columns, self._notes, self._title = columns, notes, title
        self._lines = [*lines, *([total] if total else [])]
        self._has_total = bool(total)

    def __repr__(self) -> str:
        lines = [[c.title for c in self._columns], *([*map(_printable, x)] for x in self._lines)]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        room = shutil.get_terminal_size((_USUAL_WIDTH, 0)).columns
        texts = [i for i, column in enumerate(self._columns) if not column.is_number]
        while (width := sum(widths) + len(_GAP) * (len(widths) - 1)) > room:
            widest = max(texts, key=widths.__getitem__)
            if widths[widest] <= _NARROWEST:
                break
            widths[widest] -= 1
        printed = [_GAP.join(map(_fitted, line, widths, self._columns)).rstrip() for line in lines]
        printed.insert(1, "-" * width)
        if self._has_total:
            printed.insert(-1, "-" * width)
        wrapper = textwrap.TextWrapper(max(width, min(room, 80)), break_on_hyphens=False)
        title, *notes = (wrapper.wrap(_printable(text)) for text in (self._title, *self._notes))
        return "\n".join([*title, *printed, *(line for note in notes for line in note)])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str, style: str = "") -> str:
            parts = (
                f'<{tag} style="text-align:{"right" if column.is_number else "left"};'
                f'white-space:pre{style}">{escaped(cell)}</{tag}>'
                for cell, column in zip(cells, self._columns, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        head = row([column.title for column in self._columns], "th")
        body = [row(line, "td") for line in self._lines]
        if self._has_total:
            body[-1] = row(self._lines[-1], "td", ";font-weight:bold;border-top:1px solid")
        notes = "".join(f"<p><small>{escaped(note)}</small></p>" for note in self._notes)
        title = f"<p>{escaped(self._title)}</p>" if self._title else ""
        return f"{title}<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>{notes}"


def escaped(text: str) -> str:
    """In `code`, where notebooks look for no formulas between dollar signs."""
    return f"<code>{html.escape(text)}</code>" if "$" in text or "\\" in text else html.escape(text)


def scaled(number: float, units: Sequence[str], step: int = 1000) -> str:
    """To three digits, in the largest unit that leaves at least 1."""
    place = 0
    while number >= 999.5 and place < len(units) - 1:
        number, place = number / step, place + 1
    digits = f"{number:,.0f}" if number >= 99.95 or not place else f"{number:#.3g}"
    return f"{digits} {units[place]}".rstrip()


def _fitted(cell: str, width: int, column: Column) -> str:
    if len(cell) > width:
        half = (width - 1) // 2
        cell = f"{cell[: width - 1 - half]}…{cell[len(cell) - half :]}"
    return cell.rjust(width) if column.is_number else cell.ljust(width)


def _printable(text: str) -> str:
    """A name from a file may hold a terminal's control codes."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
