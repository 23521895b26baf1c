"""Optional libraries in tests."""

import importlib
import os

import pytest


def need(module):
    """Import a library. Without it the test skips, or fails where all must be present."""
    if os.environ.get("GRAPHWIDGET_REQUIRE_LIBRARIES"):
        return importlib.import_module(module)
    return pytest.importorskip(module)
