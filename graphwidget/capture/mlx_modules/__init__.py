"""The recorder for MLX functions and modules."""

from graphwidget.capture.mlx_modules.tracing import trace

__all__ = ["trace"]
