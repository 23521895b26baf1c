"""Gradients, taken from autograd's own backward pass."""
