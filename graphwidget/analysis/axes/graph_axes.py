"""The names and labels of all axes in one graph. Each part is worked out when first asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from graphwidget.analysis.axes.contents import Scores, score_values, token_values
from graphwidget.analysis.axes.dims import Dim, How
from graphwidget.analysis.axes.following import follow_axes
from graphwidget.analysis.axes.labels import Labels, Origin
from graphwidget.analysis.axes.seeds import find_logits, name_dims
from graphwidget.analysis.axes.tokens import Tokens, argument_name, companions, is_integer
from graphwidget.model import Value
from graphwidget.model.facts import AXES, CLASSES, INPUT_TOKENS, VOCABULARY
from graphwidget.model.store import GraphStore


def axes_of_graph(graph: GraphStore) -> "GraphAxes":
    """The same object until the graph changes."""
    return graph.editor.cached(GraphAxes, lambda: GraphAxes(graph))


class GraphAxes:
    def __init__(self, graph: GraphStore) -> None:
        self._graph = graph
        self._flow = follow_axes(graph)
        self._tokens = Tokens(graph, self._flow)
        self._logits = find_logits(graph, self._flow, self._tokens)
        self._names = name_dims(graph, self._flow, self._tokens, self._logits)

    def names(self, value: Value) -> tuple[str | None, ...]:
        return tuple(map(self._names.of, self._flow.of(value)))

    def comes_from_input(self, value: Value, axis: int) -> bool:
        return self._flow.of(value)[axis].from_input

    def has_labels(self, value: Value, axis: int) -> bool:
        """For some sample at least."""
        return self._labels.exist(self._flow.of(value)[axis])

    def labels(
        self,
        value: Value,
        axis: int,
        at: Mapping[int, int] | None = None,
        positions: Sequence[int] | None = None,
    ) -> list[str] | None:
        """The labels at `positions` of an axis, with "" for one that has none.

        `at` gives the position on other axes. Samples that it leaves open must agree.
        """
        return self._labels.of(value, axis, at or {}, positions)

    def holds_tokens(self, value: Value) -> bool:
        """Whether its elements are token ids for which `token_texts` has texts."""
        return self._has_words and value in self._token_values

    def token_texts(self, ids: Iterable[int]) -> list[str]:
        return [self._word(int(token)) for token in ids]

    def scores(self, value: Value) -> Scores | None:
        return self._scores.get(value)

    @property
    def _has_words(self) -> bool:
        return VOCABULARY.of(self._graph) is not None or INPUT_TOKENS.of(self._graph) is not None

    def _word(self, token: int) -> str:
        if (words := VOCABULARY.of(self._graph)) is not None:
            return words[token] if 0 <= token < len(words) else ""
        return (INPUT_TOKENS.of(self._graph) or {}).get(str(token), "")

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self._flow, [*self._tokens_in(), *self._scored(), *self._given()])

    @cached_property
    def _token_values(self) -> set[Value]:
        def is_vocabulary(dim: Dim) -> bool:
            return self._names.of(dim) == "vocab" and self._labels.ids_are_positions(dim)

        return token_values(self._flow, self._tokens, is_vocabulary)

    @cached_property
    def _scores(self) -> dict[Value, Scores]:
        return score_values(self._flow, {found.value for found in self._logits}, self._names.of)

    def _given(self) -> Iterator[Origin]:
        for value, axes in self._flow.axes.items():
            if (fact := AXES.of(value)) is not None and len(fact.names) == len(axes):
                for dim, name in zip(axes, fact.names, strict=True):
                    texts = (fact.labels or {}).get(name or "")
                    if texts is not None and len(texts) == dim.size:
                        yield Origin((dim,), 0, texts.__getitem__, is_given=True)

    def _scored(self) -> Iterator[Origin]:
        """Vocabularies and lists of classes."""
        flow, classes = self._flow, CLASSES.of(self._graph) or ()
        found = {flow.of(value)[axis]: name for value, axis, name in self._logits}
        found.update({flow.of(table)[0]: "vocab" for table in self._tokens.word_tables})
        named = (dim for dim in flow.dims.all if dim.how is How.NAMED)
        found.update({dim: name for dim in named if (name := self._names.of(dim))})
        has_words = VOCABULARY.of(self._graph) is not None
        for dim, name in found.items():
            if name == "vocab" and has_words:
                yield Origin((dim,), 0, self._word, is_fallback=True)
            elif name == "class" and len(classes) == dim.size:
                yield Origin((dim,), 0, classes.__getitem__, is_fallback=True)

    def _tokens_in(self) -> Iterator[Origin]:
        if not self._has_words:
            return
        flow, inputs = self._flow, self._tokens.inputs
        marked = [v for v in flow.axes if (fact := AXES.of(v)) and "token" in fact.names]
        later = [*self._tokens.looked_up, *(value for value in marked if is_integer(value))]
        if VOCABULARY.of(self._graph) is None:  # A decoder may have a vocabulary of its own.
            inputs, later = [v for v in inputs if "decoder" not in argument_name(v)], []
        seen = set()
        for value in (*inputs, *later):
            axes, names = flow.of(value), self.names(value)
            others = [axis for axis, name in enumerate(names) if name != "batch"]
            axis = names.index("token") if "token" in names else others[-1] if others else None
            if axis is not None and axes not in seen and (ids := value.data) is not None:
                seen.add(axes)
                yield Origin(axes, axis, self._word, ids, is_fallback=value not in inputs)
                for other in companions(self._graph, value) if value in inputs else ():
                    yield Origin(flow.of(other), axis, self._word, ids)
