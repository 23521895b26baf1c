"""Optimizers' steps, and the sampling of a watched loop."""
