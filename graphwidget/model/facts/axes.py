"""What the user, a tokenizer or a file says about axes. All else is worked out from these."""

from typing import NamedTuple

from graphwidget.model.annotations import Annotation
from graphwidget.model.part import Part
from graphwidget.model.parts import Value


class GivenAxes(NamedTuple):
    names: tuple[str | None, ...]
    labels: dict[str, tuple[str, ...]] | None = None


AXES = Annotation("axes", Value, GivenAxes)

VOCABULARY = Annotation("vocabulary", Part, tuple[str, ...])
"""The text of each token id."""

INPUT_TOKENS = Annotation("input_tokens", Part, dict[str, str])
"""The tokens that a tokenizer's output lists, by their ids in decimal."""

CLASSES = Annotation("classes", Part, tuple[str, ...])
"""The labels of a classifier's logits."""
