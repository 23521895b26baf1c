"""`Graph.save`: write the format that a suffix names."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.formats import registry
from graphwidget.formats.atomic import atomic_write, errors_unwrapped
from graphwidget.model import Graph

PAGE_SUFFIXES = (".html", ".htm")


def save(
    graph: Graph,
    path: str | os.PathLike[str],
    options: Mapping[str, Any],
    page_writer: Callable[[], Callable[..., object]],
) -> None:
    """`page_writer` gives the writer of HTML pages, which belongs to the view."""
    storage, name = registry.locate(path)
    label = repr(os.fsdecode(path))
    write = _choose_writer(name, label, options, page_writer)
    if storage is None:
        with atomic_write(name) as temporary:
            write(graph, temporary, **options)
        return
    if storage.write is None:
        raise GraphWidgetError(f"Cannot write {label}: its storage was registered without write=.")
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, Path(name).name)
        try:
            with errors_unwrapped(temporary):
                write(graph, temporary, **options)
        except OSError as error:
            raise GraphWidgetError(f"Cannot write {label}: {error.strerror or error}.") from error
        try:
            storage.write(name, temporary.read_bytes())
        except Exception as error:
            raise GraphWidgetError(
                f"Cannot write {label}: its storage raised {error!r}."
            ) from error


def _choose_writer(
    name: str,
    label: str,
    options: Mapping[str, Any],
    page_writer: Callable[[], Callable[..., object]],
) -> Callable[..., object]:
    for entry in registry.formats_named_like(name):
        if entry.write:
            return registry.resolve(entry.write, options, entry.name)
    if name.lower().endswith(PAGE_SUFFIXES):
        return registry.resolve(page_writer(), options, "HTML")
    suffixes = [suffix for entry in registry.FORMATS if entry.write for suffix in entry.suffixes]
    raise InvalidValueError(
        f"Cannot write {label}: its suffix must be one of "
        f"{', '.join(dict.fromkeys([*suffixes, PAGE_SUFFIXES[0]]))}."
    )
