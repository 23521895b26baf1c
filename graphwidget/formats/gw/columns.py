"""The layout of `index.json`: a large graph's records again, as distinct forms and columns.

A form is a record without the fields that differ from one to the next. Those are the columns.
"""

from typing import Any, NamedTuple

INDEX_MEMBER = "index.json"
INDEX_VERSION = 1
# A smaller graph loads at once from its records.
LEAST_NODES = 2000

MOMENTS = ("min", "max", "mean", "std", "norm")
COUNTS = ("nan", "inf", "zeros")
NONE = -1

Record = dict[str, Any]


class Columns(NamedTuple):
    """Each is int64, but `moments`. Parts are numbered by position, and values across all nodes."""

    nodes: Any
    """Rows of form, id, cluster, and the form of its annotations."""
    inputs: Any
    """The values that each node reads, one node after the other."""
    values: Any
    """Rows of tensor, gradient."""
    clusters: Any
    """Rows of form, parent."""
    returned: Any
    tensors: Any
    """Rows of form, address, storage, the offsets of data and preview, and the `COUNTS`."""
    moments: Any
    """Rows of the `MOMENTS`, as float64."""


WIDTHS = Columns(nodes=4, inputs=1, values=2, clusters=2, returned=1, tensors=8, moments=5)
