"""The recorder for plain NumPy code."""

from graphwidget.capture.numpy_code.tracing import trace

__all__ = ["trace"]
