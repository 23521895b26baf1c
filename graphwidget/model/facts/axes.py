"""What the user, a tokenizer or a file says about axes. All else is worked out from these."""

import re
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

# What exporters and PyTorch call a size that nobody has named.
_INVENTED = re.compile(r"[su]\d+|.*_(dim|dynamic_axes)_\d+|unk_.*|None|DynamicDimension.*")


def dimension_name(size: int | str | None) -> str | None:
    """The symbol that a file has in the place of a size, if a person chose it."""
    if not isinstance(size, str) or _INVENTED.fullmatch(size):
        return None
    return size if size.replace(" ", "_").isidentifier() else None
