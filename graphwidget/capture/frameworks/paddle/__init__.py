"""The recorder for Paddle."""
