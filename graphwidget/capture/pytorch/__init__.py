"""The PyTorch recorder, built on `TorchFunctionMode`: it sees ops by the names that users call."""

from graphwidget.capture.pytorch.tracing import trace

__all__ = ["trace"]
