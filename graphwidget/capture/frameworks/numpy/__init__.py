"""The recorder for plain NumPy code."""
