"""The labels along the axes of a tensor that the page shows, a few positions at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from graphwidget.analysis.attention import attention_maps
from graphwidget.analysis.axes import GraphAxes, axes_of_graph
from graphwidget.model import Value, graph_of
from graphwidget.view.frame import Frame


class _Axis(NamedTuple):
    """The axis of a recorded value that labels an axis on show."""

    value: Value
    axis: int
    batch_axis: int | None


class Labels:
    """Those of a value, its gradient or its attention maps: in one run, or in their difference."""

    def __init__(self, frame: Frame, row: int, part: str, side: str) -> None:
        runs = ("a", "b") if side == "diff" else (side,)
        self._runs = [_axes_of(frame.value(row, run), part) for run in runs]
        value = frame.value(row, side)
        self.batch_axis = 0 if part == "attention" else batch_axis_of(_axes(value).names(value))

    @property
    def labelled(self) -> list[bool]:
        return [
            each is not None and _axes(each.value).has_labels(each.value, each.axis)
            for each in self._runs[-1]
        ]

    def at(self, axis: int, sample: int | None, positions: Sequence[int]) -> list[str]:
        """Empty where there is none, as when the samples differ and none is chosen."""
        runs = [_read(run[axis], sample, positions) for run in self._runs]
        return [b if a in (b, "") else f"{a}→{b}" for a, b in zip(runs[0], runs[-1], strict=True)]


def batch_axis_of(names: Sequence[str | None]) -> int | None:
    """The axis along which labels may differ. `sampleAxis` in the page finds the same."""
    return next((i for i, name in enumerate(names) if "batch" in (name or "").split("*")), None)


def token_texts(value: Value, ids: Sequence[int]) -> list[str]:
    return _axes(value).token_texts(ids)


def _axes(value: Value) -> GraphAxes:
    return axes_of_graph(graph_of(value))


def _axes_of(value: Value, part: str) -> list[_Axis | None]:
    maps = attention_maps(value.producer) if part == "attention" else None
    if maps is None:
        names = _axes(value).names(value)
        return [_Axis(value, axis, batch_axis_of(names)) for axis in range(len(names))]
    # Keys that the op appends or takes from a cache would shift the labels.
    sizes = (maps.description.shape or ())[2:]
    return [
        None,
        None,
        *(
            _Axis(operand, axis, batch_axis) if (operand.shape or ())[axis] == size else None
            for (operand, batch_axis, axis), size in zip(maps.positions, sizes, strict=True)
        ),
    ]


def _read(source: _Axis | None, sample: int | None, positions: Sequence[int]) -> list[str]:
    labels = None
    if source is not None and positions:
        value, axis, batch_axis = source
        at = {}
        if batch_axis is not None and batch_axis != axis and sample is not None:
            # An operand of one sample serves them all.
            at[batch_axis] = 0 if (value.shape or ())[batch_axis] == 1 else sample
        labels = _axes(value).labels(value, axis, at, list(positions))
    return labels or [""] * len(positions)
