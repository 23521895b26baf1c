"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.gw.archive import close_file


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` if the block ends well."""
    given = Path(path).expanduser()
    try:
        if given.is_dir():
            raise GraphWidgetError(f"Cannot write {str(path)!r}: it is a folder.")
        is_stream = given.exists() and not given.is_file()
        writing = _poured_into(given) if is_stream else _renamed_to(given)
        with writing as temporary, errors_unwrapped(temporary):
            yield temporary
    except OSError as error:
        has_folder = os.path.isdir(given.parent)
        cause = (error.strerror or error) if has_folder else "its folder does not exist"
        raise GraphWidgetError(f"Cannot write {str(path)!r}: {cause}.") from error


@contextmanager
def errors_unwrapped(temporary: Path) -> Iterator[None]:
    """A writer may use `atomic_write` itself. Its error would name the temporary file."""
    try:
        yield
    except GraphWidgetError as error:
        if isinstance(error.__cause__, OSError) and temporary.name in str(error):
            raise error.__cause__ from None
        raise


@contextmanager
def _renamed_to(path: Path) -> Iterator[Path]:
    # Through a link, it is the file behind it that is meant.
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    temporary.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        try:
            os.replace(temporary, target)
        except PermissionError:
            # Windows does not replace a file that is open.
            close_file(target)
            os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _poured_into(path: Path) -> Iterator[Path]:
    """A pipe or a device has to be written to: a rename would put a file in its place."""
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, path.name)
        yield temporary
        with temporary.open("rb") as source, path.open("wb") as stream:
            shutil.copyfileobj(source, stream)
