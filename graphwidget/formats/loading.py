"""`load`: find a file's format and read it."""

import io
import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from graphwidget.errors import GraphWidgetError, InvalidTypeError
from graphwidget.formats import onnx, registry, sniffing
from graphwidget.input_limits import check_limit
from graphwidget.model import Graph

COPY_BYTES = 1 << 20


def load(path: str | os.PathLike[str], **options: Any) -> Graph:
    """Open a .gw, DOT, ONNX, TFLite, Circle, Paddle or MindIR file. Its content decides.

    `options` go to the format's reader, as `inputs=` does for ONNX.
    """
    storage, name = registry.locate(path)
    label = repr(os.fsdecode(path))
    if storage is not None:
        return _load_stored(storage, name, label, options)
    try:
        mode = os.stat(name).st_mode
        if stat.S_ISFIFO(mode):
            with open(name, "rb") as pipe:
                return load_stream(pipe, name, label, options)
    except FileNotFoundError:
        raise GraphWidgetError(f"Cannot read {label}: there is no such file.") from None
    except OSError as error:
        raise GraphWidgetError(f"Cannot read {label}: {error.strerror}.") from error
    if not stat.S_ISREG(mode):
        what = "a folder" if stat.S_ISDIR(mode) else "a device or a socket"
        raise GraphWidgetError(f"Cannot read {label}: it is {what}, not a file.")
    return _load_file(Path(name), label, options)


def from_onnx(model: Any, inputs: Any = None) -> Graph:
    """The graph of an ONNX model.

    Args:
        model: A `ModelProto`, its bytes, a file's path, or what `torch.onnx.export` returned.
        inputs: Arrays by input name, a tuple of them in order, or one array. With them the model
            runs in onnxruntime, and every value is kept.
    """
    if isinstance(model, str | os.PathLike):
        return load(model, inputs=inputs)
    return onnx.read_in_memory(model, inputs)


def load_stream(stream: IO[bytes], name: str, label: str, options: Mapping[str, Any]) -> Graph:
    """Read through a temporary file, which stays for as long as the graph may read from it."""
    folder = tempfile.mkdtemp(prefix="graphwidget-")
    try:
        path = Path(folder, Path(name).name.strip(".") or "graph")
        try:
            with path.open("wb") as file:
                while chunk := stream.read(COPY_BYTES):
                    check_limit("file_bytes", file.tell() + len(chunk))
                    file.write(chunk)
        except (GraphWidgetError, OSError) as error:
            raise GraphWidgetError(f"Cannot read {label}: {error}") from error
        graph = _load_file(path, label, options)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(graph, shutil.rmtree, folder, ignore_errors=True)
    return graph


def _load_stored(
    storage: registry.Storage, name: str, label: str, options: Mapping[str, Any]
) -> Graph:
    if storage.read is None:
        raise GraphWidgetError(f"Cannot read {label}: its storage was registered without read=.")
    try:
        stream = io.BytesIO(storage.read(name))
    except Exception as error:
        raise GraphWidgetError(f"Cannot read {label}: its storage raised {error!r}.") from error
    return load_stream(stream, name, label, options)


def _load_file(path: Path, label: str, options: Mapping[str, Any]) -> Graph:
    format_name = "graph"
    try:
        check_limit("file_bytes", path.stat().st_size)
        format_name, reader = _choose_reader(path)
        graph = registry.resolve(reader, options, format_name)(path, **options)
        if not isinstance(graph, Graph):
            raise InvalidTypeError(f"its reader returned a {type(graph).__name__}, not a Graph.")
        check_limit("nodes", len(graph))
        return graph
    except GraphWidgetError as error:
        # The same object goes on, so that its class and fields survive.
        error.args = (f"Cannot read {label}: {error}",)
        if isinstance(error, ImportError):
            error.msg = error.args[0]
        raise
    except OSError as error:
        raise GraphWidgetError(f"Cannot read {label}: {error.strerror or error}.") from error
    except MemoryError:
        raise GraphWidgetError(f"Cannot read {label}: it does not fit in memory.") from None
    except Exception as error:
        raise GraphWidgetError(
            f"Cannot read {label}: it is damaged, or no {format_name} file "
            f"({type(error).__name__}: {str(error)[:200]})."
        ) from error


def _choose_reader(path: Path) -> tuple[str, registry.Function]:
    with path.open("rb") as file:
        head = file.read(sniffing.HEAD_BYTES)
    named = [entry for entry in registry.formats_named_like(path.name) if entry.read]
    # A format that cannot be recognized is taken at its suffix's word.
    trusted = [entry for entry in named if entry.matches is None or entry.matches(head)]
    matching = [entry for entry in registry.FORMATS if entry.matches and entry.matches(head)]
    if not trusted and not matching and (cause := sniffing.refusal(head)):
        raise GraphWidgetError(cause)
    for entry in (*trusted, *matching, *named):
        if entry.read:
            return entry.name, entry.read
    known = dict.fromkeys(entry.name for entry in registry.FORMATS if entry.read)
    raise GraphWidgetError(f"it is in none of the formats that can be read ({', '.join(known)}).")
