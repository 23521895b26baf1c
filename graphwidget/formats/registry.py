"""The table of file formats, and of the places other than the disk that can hold a file."""

import importlib
import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.formats import sniffing
from graphwidget.formats.dot.parser import starts_as_dot
from graphwidget.model import Graph

Function = Callable[..., Any] | str
"""A function, or `"module:function"` within this package, to be imported on first use."""


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    read: Function | None = None
    """`read(path, **options) -> Graph`"""
    write: Function | None = None
    """`write(graph, path, **options)`, where `path` is a temporary file."""
    matches: Callable[[bytes], bool] | None = None
    """Whether a file that starts with these bytes is of this format."""


class Storage(NamedTuple):
    write: Callable[[str, bytes], object] | None
    read: Callable[[str], bytes] | None


FORMATS = [
    Format("graphwidget", (".gw",), "gw.reader:read", "gw.writer:write", sniffing.is_zip),
    Format("TFLite", (".tflite",), "tflite:read", None, sniffing.is_tflite),
    Format("Circle", (".circle",), "tflite:read", None, sniffing.is_circle),
    Format("MindIR", (".mindir",), "mindir:read", None, sniffing.is_mindir),
    Format("ONNX", (".onnx",), "onnx:read", None, sniffing.is_onnx),
    Format("Paddle", (".json",), "paddle:read", None, sniffing.is_paddle),
    Format("DOT", (".dot", ".gv"), "dot.files:read", "dot.files:write", starts_as_dot),
    Format("SVG", (".svg",), None, "dot.files:write_svg"),
    Format("text", (".txt",), None, "mlx_style:write_listing"),
]
STORAGES: dict[str, Storage] = {}

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+", re.IGNORECASE)


def register_format(
    suffix: str,
    *,
    write: Callable[..., object] | None = None,
    read: Callable[..., Graph] | None = None,
    matches: Callable[[bytes], bool] | None = None,
) -> None:
    """Teach `Graph.save` and `load` a format. The latest one for a suffix wins.

    `write(graph, path)` fills a temporary file, and `read(path)` returns a Graph.
    `matches(head)` recognizes the format by a file's first 64 KiB, whatever its name.
    """
    if not isinstance(suffix, str) or not re.fullmatch(r"(\.[\w+-]+)+", suffix):
        raise InvalidValueError(f"A suffix looks like '.ops', got {suffix!r}.")
    _check_functions(write=write, read=read, matches=matches)
    FORMATS.insert(0, Format(suffix.lower(), (suffix.lower(),), read, write, matches))


def register_storage(
    scheme: str,
    *,
    write: Callable[[str, bytes], object] | None = None,
    read: Callable[[str], bytes] | None = None,
) -> None:
    """Let `Graph.save` and `load` take `scheme://name`.

    `write(name, data)` is given a whole file's bytes, and `read(name)` returns them.
    """
    if not isinstance(scheme, str) or not _SCHEME.fullmatch(scheme):
        raise InvalidValueError(f"A scheme looks like 'bucket', without '://', got {scheme!r}.")
    _check_functions(write=write, read=read)
    STORAGES[scheme.lower()] = Storage(write, read)


def locate(path: object) -> tuple[Storage | None, str]:
    """The storage that holds `path` (None for the disk), and its name there."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"Expected a file's path, got a {type(path).__name__}.")
    text = os.fsdecode(path)
    if "\0" in text:
        raise InvalidValueError(f"A path cannot hold a null character: {text[:80]!r}.")
    scheme, separator, name = text.partition("://")
    if not separator or not _SCHEME.fullmatch(scheme):
        return None, os.path.expanduser(text)
    if scheme.lower() not in STORAGES:
        raise InvalidValueError(
            f"{text!r} is no local path, and no storage is registered for {scheme!r}. "
            "Use a local file, or gw.register_storage()."
        )
    return STORAGES[scheme.lower()], name


def formats_named_like(name: str) -> list[Format]:
    """The formats whose suffix ends `name`, latest registered first."""
    return [entry for entry in FORMATS if Path(name).name.lower().endswith(entry.suffixes)]


def resolve(function: Function, options: Mapping[str, Any], format_name: str) -> Callable[..., Any]:
    """Import a reader or writer, and check that it takes these options."""
    if isinstance(function, str):
        module, _, name = function.partition(":")
        return resolve(
            getattr(importlib.import_module(f"graphwidget.formats.{module}"), name),
            options,
            format_name,
        )
    parameters = inspect.signature(function).parameters.values() if options else []
    known = [p.name for p in parameters if p.default is not p.empty or p.kind is p.KEYWORD_ONLY]
    unknown = [option for option in options if option not in known]
    if unknown and not any(p.kind is p.VAR_KEYWORD for p in parameters):
        offer = f"its options are {', '.join(known)}" if known else "it has none"
        raise InvalidTypeError(f"The {format_name} format has no option {unknown[0]!r}: {offer}.")
    return function


def _check_functions(**functions: object) -> None:
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise InvalidTypeError(f"{name}= must be a function, got {function!r}.")
    if functions["write"] is None and functions["read"] is None:
        raise InvalidValueError("Give write=, read= or both.")
