"""Imports of optional dependencies."""

import importlib
from typing import Any

from graphwidget.errors import MissingExtraError


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import `module`, or say which command installs it. `purpose` starts the sentence."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the module {module!r} ({error}). "
            f'Install it with: pip install ".[{extra}]", in a clone of graphwidget.'
        ) from error
