"""The zip around a .gw file: its limits, and reading its members long after it was opened."""

import io
import os
import shutil
import tempfile
import threading
import uuid
import weakref
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.gw import GRAPH_MEMBER
from graphwidget.formats.gw.fields import damaged
from graphwidget.formats.sniffing import PICKLE_REFUSAL
from graphwidget.input_limits import check_limit

# A file up to this size is held in memory. A larger one stays open, so that it can still be
# read after another file has taken its name.
HELD_BYTES = 8 << 20
READ_BYTES = 4 << 20
# Below this size, no packing ratio does harm.
HARMLESS_BYTES = 16 << 20

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)

_open_archives: "weakref.WeakSet[Archive]" = weakref.WeakSet()


def close_file(path: Path) -> None:
    """Close `path` wherever a loaded graph holds it open. Those graphs go on with a copy."""
    for archive in list(_open_archives):
        archive.switch_to_copy_of(path)


class Archive:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.identity = uuid.uuid4().int
        size = path.stat().st_size
        file: IO[bytes] = io.BytesIO(path.read_bytes()) if size <= HELD_BYTES else path.open("rb")
        self._file = file
        weakref.finalize(self, file.close)
        try:
            self._zip = zipfile.ZipFile(file)
        except _ZIP_ERRORS as error:
            raise GraphWidgetError(f"it is truncated, or no zip file ({error}).") from error
        self._members = {member.filename: member for member in self._zip.infolist()}
        self._loaded: dict[str, NDArray[np.uint8]] = {}
        self._lock = threading.Lock()
        self._check_members(size)
        if size > HELD_BYTES:
            _open_archives.add(self)

    def switch_to_copy_of(self, path: Path) -> None:
        """If `path` is the file in use, read from an unnamed copy of it from now on."""
        with self._lock:
            if not os.path.samestat(os.fstat(self._file.fileno()), path.stat()):
                return
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, copy.close)
            self._file.seek(0)
            shutil.copyfileobj(self._file, copy, READ_BYTES)
            copy.flush()
            self._file.close()
            # The zip keeps the checksums that it read at first, so a changed file still shows.
            self._file = self._zip.fp = copy

    def size_of(self, name: str) -> int:
        if name not in self._members:
            raise damaged(f"it lacks the member {name[:80]!r}")
        return self._members[name].file_size

    def has(self, name: str) -> bool:
        return name in self._members

    def fingerprint(self, name: str) -> list[int]:
        return [self._members[name].CRC, self._members[name].file_size]

    def text(self, name: str) -> bytes:
        check_limit("text_bytes", self.size_of(name))
        try:
            return self._unpack(name).tobytes()
        except _ZIP_ERRORS as error:
            raise damaged(str(error)) from error

    def member(self, name: str) -> NDArray[np.uint8]:
        """A member's bytes, read once, with their checksum verified."""
        with self._lock:
            if name not in self._loaded:
                try:
                    self._loaded[name] = self._unpack(name)
                except MemoryError:
                    raise GraphWidgetError(
                        f"Cannot read {name} of {str(self._path)!r}: it does not fit in memory."
                    ) from None
                except _ZIP_ERRORS as error:
                    raise GraphWidgetError(
                        f"Cannot read {name} of {str(self._path)!r}: the file is damaged, or "
                        f"was written to since it was loaded ({error})."
                    ) from error
            return self._loaded[name]

    def _unpack(self, name: str) -> NDArray[np.uint8]:
        data = np.empty(self.size_of(name), np.uint8)
        done = 0
        with self._zip.open(name) as member:
            # In pieces: asked for everything, zipfile would unpack more than was declared.
            while piece := member.read(READ_BYTES):
                data[done : done + len(piece)] = np.frombuffer(piece, np.uint8)
                done += len(piece)
        if done != data.size:
            raise EOFError(f"{name} is shorter than declared")
        data.flags.writeable = False
        return data

    def _check_members(self, file_size: int) -> None:
        if GRAPH_MEMBER not in self._members:
            if any(name.endswith("/archive_format") for name in self._members):
                raise GraphWidgetError(
                    "it is a torch.export archive, which may hold pickles. "
                    "If you trust it, use gw.GraphView(torch.export.load(path))."
                )
            if any(name.endswith((".pkl", ".pickle")) for name in self._members):
                raise GraphWidgetError(PICKLE_REFUSAL)
            raise GraphWidgetError(f"it is a zip file, but no .gw file: it has no {GRAPH_MEMBER}.")
        members = self._members.values()
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise damaged("a member is neither stored nor deflated")
        unpacked = sum(member.file_size for member in members)
        check_limit("unpacked_bytes", unpacked)
        if unpacked > HARMLESS_BYTES:
            check_limit("packing_ratio", unpacked // file_size)
