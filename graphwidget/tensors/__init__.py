"""What is known about arrays, with one adapter per array library."""

from graphwidget.tensors.description import Description, Index, Shape, preview_index
from graphwidget.tensors.library import ArrayLibrary, library_of
from graphwidget.tensors.stats import Stats, summarize
from graphwidget.tensors.tensor import (
    KeptTensor,
    LazyTensor,
    State,
    SummaryTensor,
    Tensor,
    TextTensor,
    keep,
    read_together,
)

__all__ = [
    "ArrayLibrary",
    "Description",
    "Index",
    "KeptTensor",
    "LazyTensor",
    "Shape",
    "State",
    "Stats",
    "SummaryTensor",
    "Tensor",
    "TextTensor",
    "keep",
    "library_of",
    "preview_index",
    "read_together",
    "summarize",
]
