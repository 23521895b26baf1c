"""What `compare` returns."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from graphwidget.model import Graph, Node, Value

Verdict = Literal["match", "differs", "not compared"]
Status = Verdict | Literal["added", "removed"]

WORST_IN_REPR = 5


@dataclass(frozen=True, repr=False, slots=True)
class Row:
    """A value of each run, or of one alone. Errors are relative, and None if not compared."""

    a: Value | None
    b: Value | None
    status: Status
    error: float | None = None
    grad_status: Verdict | None = None
    """None where neither run has a gradient."""
    grad_error: float | None = None

    def __str__(self) -> str:
        value = self.b or self.a
        assert value is not None
        cluster = value.producer.cluster
        where = f" in {cluster.path}" if cluster and cluster.path not in value.name else ""
        text = f"{value.name}{where}: {_outcome(self.status, self.error)}"
        if self.grad_status is not None:
            text += f", gradient {_outcome(self.grad_status, self.grad_error)}"
        return text

    def __repr__(self) -> str:
        return f"<Row {self}>"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Two runs side by side. `GraphView` shows it."""

    a: Graph
    b: Graph
    first: Node | None
    """The node of `b` at which the runs part."""
    rows: tuple[Row, ...]
    """In the order in which `b` ran, then what it lacks."""

    @property
    def removed(self) -> tuple[Node, ...]:
        """The nodes of `a` that `b` lacks."""
        gone = (row.a.producer for row in self.rows if row.a and row.status == "removed")
        return tuple(dict.fromkeys(gone))

    def worst(self, count: int = 10) -> list[Row]:
        """The rows that differ, in value or gradient, the largest error first."""
        differing = [row for row in self.rows if "differs" in (row.status, row.grad_status)]
        return sorted(differing, key=_severity, reverse=True)[:count]

    def __repr__(self) -> str:
        counts = Counter(row.status for row in self.rows)
        if self.first is not None:
            where = f" in {self.first.cluster.path}" if self.first.cluster else ""
            verdict = f"they part at {self.first.name!r}{where} (node {self.first.id})"
        else:
            verdict = "no difference found" if counts["match"] else "nothing could be compared"
        lines = [f"Comparison of {self.a.name!r} with {self.b.name!r}: {verdict}"]
        gradients = Counter(row.grad_status for row in self.rows if row.grad_status)
        for title, tally in (("values", counts), ("gradients", gradients)):
            parts = [f"{count:,} {status}" for status, count in sorted(tally.items())]
            if parts:
                lines.append(f"  {title}: {', '.join(parts).replace('differs', 'differ')}")
        if worst := self.worst(WORST_IN_REPR):
            lines += ["  worst:", *(f"    {row}" for row in worst)]
        return "\n".join(lines)


def _outcome(status: str, error: float | None) -> str:
    return status if error is None else f"{status} (error {error:.2g})"


def _severity(row: Row) -> tuple[bool, float]:
    """Gradients differ wherever values do, so those come second."""
    in_value = row.status == "differs"
    return in_value, (row.error if in_value else row.grad_error) or 0.0
