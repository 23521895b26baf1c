"""Which ops the page may fold into their edges."""

import math

from graphwidget.analysis import ops
from graphwidget.model import Node
from graphwidget.tensors import Shape


def is_shape_op(node: Node) -> bool:
    """Whether an op only rearranges a tensor. A slice that drops elements is part of the model."""
    if not ops.moves_elements(node):
        return False
    return ops.only_changes_shape(node) or _slices_everything(node)


def _slices_everything(node: Node) -> bool:
    """As `x[:, None]` and `x[:, 0:]` do."""
    selected = ops.selection(node) if len(node.inputs) == 1 else None
    if selected is None:
        return False
    x, index = selected
    if not all(part is None or part is ... or _is_forward(part) for part in index):
        return False
    before, after = _element_count(x.shape), _element_count(node.output.shape)
    return before is not None and before == after


def _is_forward(part: object) -> bool:
    return isinstance(part, slice) and part.step in (None, 1)


def _element_count(shape: Shape | None) -> int | None:
    sizes = [size for size in shape or () if isinstance(size, int)]
    return math.prod(sizes) if shape is not None and len(sizes) == len(shape) else None
