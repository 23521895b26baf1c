"""The recorder for MLX functions and modules."""
