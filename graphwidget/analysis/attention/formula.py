"""Attention in one form, which the reader of each fused op fills in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Value

Array = NDArray[Any]


class Positions(NamedTuple):
    """The axes of a recorded value along which the queries or the keys lie."""

    value: Value
    batch_axis: int | None
    axis: int


@dataclass(frozen=True)
class Formula:
    """Arrays are `(batch, head, position, size)`. Keys and values may have fewer heads."""

    query: Array
    key: Array
    positions: tuple[Positions, Positions]
    scale: float | None = None
    masks: Sequence[Array] = ()
    """True where a query may see a key, or floats to add. They broadcast to the weights."""
    window: tuple[int | None, int | None] = (None, None)
    """How far a query sees back and ahead. Causal attention sees 0 ahead."""
    offset: int | Array = 0
    """The key at which the first query stands, for all samples or for each."""
    softcap: float = 0
    sinks: Array | None = None
    """A score for each head that takes part in the softmax, and belongs to no key."""
    hidden_score: float = -np.inf
    value: Array | None = None
    """None where the op's result cannot be reproduced, as after dropout."""
    result: Array | None = None
    """What the op returned, with samples on the first axis and queries on the second."""
    project: Callable[[Array], Array] | None = None
    """What the op does to the joined heads before it returns them."""

    @property
    def shape(self) -> tuple[int, int, int, int]:
        batch, heads, queries, _ = self.query.shape
        return batch, heads, queries, self.key.shape[2]

    def weights(self, sample: int, head: int, rows: Array, unseeing: float = 0) -> Array:
        """The rows of one map. A query that sees no key gets `unseeing`."""
        scores = self._scores(sample, head, rows)
        sink = -np.inf if self.sinks is None else float(self.sinks[head])
        top = scores.max(-1, keepdims=True, initial=sink)
        shares = np.exp(scores - top)
        shares /= shares.sum(-1, keepdims=True) + np.exp(sink - top)
        shares[np.isneginf(top[:, 0])] = unseeing
        return np.asarray(shares)

    def reproduce(self, sample: int, rows: Array) -> Array:
        """These rows of `result`, if the formula is the op's."""
        assert self.value is not None
        heads = [
            self.weights(sample, head, rows) @ self._shared(self.value, sample, head)
            for head in range(self.shape[1])
        ]
        joined = np.concatenate(heads, -1)
        return self.project(joined) if self.project else joined

    def _scores(self, sample: int, head: int, rows: Array) -> Array:
        scale = self.query.shape[-1] ** -0.5 if self.scale is None else float(self.scale)
        query = self.query[sample, head, rows]
        scores: Array = query @ self._shared(self.key, sample, head).T * scale
        if self.softcap:
            scores = np.tanh(scores / self.softcap) * self.softcap
        for mask in self.masks:
            part = np.broadcast_to(mask, self.shape)[sample, head, rows]
            if part.dtype == bool:
                scores[~part] = self.hidden_score
            else:
                scores += part
        back, ahead = self.window
        places = rows[:, None] + np.broadcast_to(self.offset, self.shape[:1])[sample]
        keys = np.arange(self.shape[3])
        if back is not None:
            scores[keys < places - back] = self.hidden_score
        if ahead is not None:
            scores[keys > places + ahead] = self.hidden_score
        return scores

    def _shared(self, array: Array, sample: int, head: int) -> Array:
        """Neighbouring heads of the query share a head of the keys and values."""
        return np.asarray(array[sample, head * array.shape[1] // self.shape[1]])


def numbers(value: Value) -> Array:
    """An operand's elements. Narrow floats are widened, as fused kernels do."""
    array = kept(value)
    if array is None:
        raise GraphWidgetError(
            f"The attention weights need the numbers of {value.name!r}, which the graph does not "
            "hold. Trace again with a larger max_bytes, or give a model file its inputs."
        )
    return array


def kept(value: Value) -> Array | None:
    array = value.data
    return array.astype(np.float32) if array is not None and array.dtype == np.float16 else array


def split_heads(array: Array, heads: int) -> Array:
    """From `(batch, position, head * size)`."""
    return array.reshape(*array.shape[:2], heads, array.shape[2] // heads).swapaxes(1, 2)


def causal(is_causal: object) -> tuple[None, int | None]:
    return None, 0 if is_causal else None
