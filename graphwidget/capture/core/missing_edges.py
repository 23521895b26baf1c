"""Notes on the places where data took a way that no recorder can follow."""

from graphwidget.model import Graph, Source, Value
from graphwidget.model.facts.evidence import EXPORT, Export

_LISTED_LINES = 3


class MissingEdges:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # By line, the id that the next node would get.
        self._reads: dict[Source | None, int] = {}
        self._writes: dict[Source | None, None] = {}

    @property
    def has_reads(self) -> bool:
        return bool(self._reads)

    def note_read(self, source: Source | None, value: Value | None = None) -> None:
        """A value left its framework, as a Python number or a NumPy array."""
        if value is not None:
            EXPORT.set(value, EXPORT.of(value) or Export(self._graph.editor.next_id, source))
        self._reads.setdefault(source, self._graph.editor.next_id)

    def note_write(self, source: Source | None) -> None:
        """This line found a tensor changed."""
        self._writes[source] = None

    def finish(self) -> None:
        # What is read after the last op, as a loss is for a log, cannot have come back.
        last = next((node.id for node in reversed(self._graph.nodes) if node.kind == "op"), -1)
        if reads := [source for source, next_id in self._reads.items() if next_id <= last]:
            self._graph.notes.append(
                f"An array is turned into Python numbers or NumPy at {_listed(reads)}. "
                "Neither edges nor gradients pass through those."
            )
        if self._writes:
            self._graph.notes.append(
                "NumPy or a custom kernel wrote to a tensor, and what it wrote has no edge. "
                f"That was before {_listed(list(self._writes))}"
            )


def _listed(sources: list[Source | None]) -> str:
    lines = [str(source or "an unknown line") for source in sources[:_LISTED_LINES]]
    unlisted = len(sources) - len(lines)
    return "; ".join(lines + [f"and {unlisted} more lines"] * bool(unlisted))
