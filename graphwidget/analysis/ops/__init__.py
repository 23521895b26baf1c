"""What ops mean, in every framework and file format. Other analyses ask here, not `node.op`.

`meaning` says what an op is. The other functions read its arguments, and give None for an op of
another kind or for arguments that they do not understand.
"""

from graphwidget.analysis.ops.arguments import (
    MISMATCH,
    argument,
    axes_of,
    data_operands,
    from_front,
    operand,
    permutation,
)
from graphwidget.analysis.ops.indexing import padding, selection, subscript
from graphwidget.analysis.ops.layers import (
    Attention,
    Convolution,
    Layout,
    Recurrence,
    attention,
    convolution,
    image_layout,
    recurrence,
)
from graphwidget.analysis.ops.products import Product, product
from graphwidget.analysis.ops.table import (
    Category,
    Meaning,
    category,
    meaning,
    moves_elements,
    only_changes_shape,
    short_name,
    spellings,
)

__all__ = [
    "MISMATCH",
    "Attention",
    "Category",
    "Convolution",
    "Layout",
    "Meaning",
    "Product",
    "Recurrence",
    "argument",
    "attention",
    "axes_of",
    "category",
    "convolution",
    "data_operands",
    "from_front",
    "image_layout",
    "meaning",
    "moves_elements",
    "only_changes_shape",
    "operand",
    "padding",
    "permutation",
    "product",
    "recurrence",
    "selection",
    "short_name",
    "spellings",
    "subscript",
]
