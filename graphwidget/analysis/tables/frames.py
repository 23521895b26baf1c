"""A graph's values as rows for pandas, which is optional."""

from collections.abc import Iterable
from typing import Any

from graphwidget.extras import require
from graphwidget.model import Node, Value
from graphwidget.tensors import Stats

_STATS = ("min", "max", "mean", "std", "norm", "nan", "inf", "zeros")
_TEXTS = ("name", "op", "kind", "module", "shape", "dtype", "device")
VALUE_COLUMNS = (*_TEXTS, *_STATS, *(f"grad_{name}" for name in _STATS))
VALUE_NUMBERS = VALUE_COLUMNS[len(_TEXTS) :]


def data_frame(
    rows: Iterable[Iterable[Any]], columns: Iterable[str], numbers: Iterable[str]
) -> Any:
    """A column of `numbers` is numeric, with NaN for what is unknown, even if all of it is."""
    pandas = require("pandas", extra="pandas", purpose="to_pandas")
    frame = pandas.DataFrame(list(rows), columns=list(columns))
    types = {name: "float64" for name in numbers if frame[name].dtype == object}
    return frame.astype(types)


def module_of(node: Node) -> str | None:
    return node.cluster.path if node.cluster else None


def value_row(value: Value, stats: Stats | None, grad_stats: Stats | None) -> list[Any]:
    """Its `VALUE_COLUMNS`."""
    node = value.producer
    numbers = (getattr(of, name, None) for of in (stats, grad_stats) for name in _STATS)
    place = [value.name, node.op, node.kind, module_of(node)]
    return [*place, value.shape, value.dtype, value.device, *numbers]
