"""The recorder for JAX functions and Flax modules."""

from graphwidget.capture.jax_programs.recorder import trace

__all__ = ["trace"]
