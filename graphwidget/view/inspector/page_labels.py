"""The labels that an exported page carries. js/src/host/page-queries.ts reads them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.view.frame import Frame
from graphwidget.view.inspector.labels import Labels, token_texts
from graphwidget.view.inspector.meanings import meaning_of
from graphwidget.view.inspector.slices import first_largest
from graphwidget.view.wire.packet import Table

# Of a longer axis, as of a vocabulary, only the labels of each row's largest elements go along.
LONGEST_WHOLE_AXIS = 8192


class PageLabels:
    """Equal tables of labels are stored once, as pairs of a position and its text."""

    def __init__(self) -> None:
        self.tables: Table[tuple[tuple[int, str], ...]] = Table()

    def add(self, frame: Frame, row: int, part: str, side: str, array: NDArray[Any]) -> Any:
        """The `labels` of an embedded tensor: for each axis, one table or one per sample."""
        value = frame.value(row, side)
        labels = Labels(frame, row, part, side)
        labelled = labels.labelled
        if not any(labelled) and array.dtype.kind not in "iu":
            return {"axes": [None] * len(labelled), "tokens": None}
        meaning = meaning_of(value)
        batch_axis = labels.batch_axis
        axes: list[list[int] | None] = []
        for axis, is_labelled in enumerate(labelled):
            if not is_labelled or not array.size:
                axes.append(None)
                continue
            positions = list(range(array.shape[axis]))
            is_vocabulary = part != "attention" and meaning.names[axis] == "vocab"
            if is_vocabulary or len(positions) > LONGEST_WHOLE_AXIS:
                is_scored = meaning.scores is not None and meaning.scores.axis == axis
                positions = _ranked_positions(array, axis) if is_scored else []
            texts = [labels.at(axis, None, positions)]
            if batch_axis is not None and batch_axis != axis and not any(texts[0]):
                texts = [labels.at(axis, i, positions) for i in range(array.shape[batch_axis])]
            axes.append([self._table(positions, each) for each in texts])
        tokens = None
        if meaning.holds_tokens and part == "value" and side != "diff":
            ids = np.unique(array)[:LONGEST_WHOLE_AXIS].tolist()
            tokens = self._table(ids, token_texts(value, ids))
        return {"axes": axes, "tokens": tokens}

    def _table(self, positions: list[int], texts: list[str]) -> int:
        return self.tables.add(
            tuple(pair for pair in zip(positions, texts, strict=True) if pair[1])
        )


def _ranked_positions(array: NDArray[Any], axis: int) -> list[int]:
    """The last rows come first, since logits open on them."""
    found: set[int] = set()
    for row in np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])[::-1]:
        found.update(first_largest(np.where(np.isfinite(row), row, -np.inf)).tolist())
        if len(found) >= LONGEST_WHOLE_AXIS:
            break
    return sorted(found)
