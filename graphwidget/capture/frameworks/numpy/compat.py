"""What the recorder assumes of NumPy's private parts."""

from typing import Any

SHUFFLE_WARNING = "you are shuffling a 'TracedArray'"
"""How NumPy's warning starts when a generator is handed a stand-in."""


def bit_generator_of(generator: Any) -> Any:
    """`RandomState` has no public name for it."""
    return generator._bit_generator
