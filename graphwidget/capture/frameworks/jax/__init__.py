"""The recorder for JAX functions and Flax modules."""
