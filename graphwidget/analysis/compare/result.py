"""What `compare` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from graphwidget.analysis.compare.summary import ErrorSummary, summarize_errors
from graphwidget.analysis.tables.frames import data_frame, module_of
from graphwidget.internal import HasInternals
from graphwidget.model import Graph, Node, Value

Verdict = Literal["match", "differs", "not compared"]
Status = Verdict | Literal["added", "removed"]

MOST_IN_REPR = 5
_COLUMNS = (
    *("name", "op", "module", "shape", "a", "b"),
    *("status", "error", "grad_status", "grad_error", "note"),
)

NOT_KEPT = "A run did not keep its elements."
NO_NUMBERS = "A run has no numbers for it."
OVERFLOWED = "It overflows in the narrower dtype, which changes nothing further on."
NEVER_WRITTEN = "It has elements that were never written."


class Fault(NamedTuple):
    """A difference that neither rounding nor an earlier difference explains."""

    node: Node
    note: str
    is_slight: bool = False
    """Its effect is within the tolerance, so any other fault is more likely the one looked for."""
    after: Node | None = None
    """Where ops could not be paired: the last place before it at which the runs agreed."""


class Report(NamedTuple):
    """The words of a comparison. Python prints them, and the page shows them."""

    outcome: Literal["fault", "no fault", "incomplete"] = "incomplete"
    headline: str = ""
    reason: str = ""
    notes: tuple[str, ...] = ()
    added: tuple[Node, ...] = ()
    changed: tuple[tuple[Node, str], ...] = ()


@dataclass(frozen=True, repr=False, slots=True)
class Row:
    """A value of each run, or of one alone. Errors are relative, and None if not measured."""

    a: Value | None
    b: Value | None
    status: Status
    error: float | None = None
    grad_status: Verdict | None = None
    """None where neither run has a gradient."""
    grad_error: float | None = None
    note: str = ""
    """Why it has this status, and any argument that changed."""

    def __str__(self) -> str:
        value = self.b or self.a
        assert value is not None
        cluster = value.producer.cluster
        where = f" in {cluster.path}" if cluster and cluster.path not in value.name else ""
        text = f"{value.name}{where}: {_outcome(self.status, self.error)}"
        if self.grad_status is not None:
            text += f", gradient {_outcome(self.grad_status, self.grad_error)}"
        return f"{text}. {self.note}" if self.note else text

    def __repr__(self) -> str:
        return f"<Row {self}>"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(HasInternals):
    """Two runs side by side. `GraphView` shows it."""

    a: Graph
    b: Graph
    first: Node | None
    """The node of `b` at which the runs part."""
    rows: tuple[Row, ...]
    """In the order in which `b` ran, then what it lacks."""
    report: Report = field(default_factory=Report)

    INTERNAL = HasInternals.INTERNAL | {"report"}

    @property
    def removed(self) -> tuple[Node, ...]:
        """The nodes of `a` that `b` lacks."""
        gone = (row.a.producer for row in self.rows if row.a and row.status == "removed")
        return tuple(dict.fromkeys(gone))

    def worst(self, count: int = 10) -> list[Row]:
        """The rows that differ, in value or gradient, the largest error first."""
        differing = [row for row in self.rows if "differs" in (row.status, row.grad_status)]
        return sorted(differing, key=_severity, reverse=True)[:count]

    def summary(self, depth: int | None = None) -> ErrorSummary:
        """The error at each module's result, and how much of it that module added."""
        errors = {r.b: r.error for r in self.rows if r.a and r.b and r.error is not None}
        return summarize_errors(self.b, errors, self._differences(), depth)

    def _differences(self) -> dict[Node, str]:
        """The ops of `b` that are not just like those of `a`, each with what differs."""
        found = {} if self.first is None else {self.first: "result"}
        partners = {row.a: row.b for row in self.rows if row.a and row.b}
        for row in self.rows:
            if row.b is None:
                # A replaced op has a partner, which answers for it. Otherwise its readers do.
                gone = row.a.readers if row.a and row.a not in partners else ()
                readers = (value for node in gone for value in node.outputs)
                found.update({partners[v].producer: "ops" for v in readers if v in partners})
            elif row.a is None or row.a.producer.op != row.b.producer.op:
                found[row.b.producer] = "ops"
            elif (row.a.dtype, row.a.device) != (row.b.dtype, row.b.device):
                found[row.b.producer] = "dtype" if row.a.dtype != row.b.dtype else "device"
            elif row.error and row.b.producer.kind in ("parameter", "constant"):
                found.update(dict.fromkeys(row.b.readers, "weights"))
        return found | {node: "arguments" for node, _ in self.report.changed}

    def to_pandas(self) -> Any:
        """A DataFrame of `rows`. `name`, `op` and `module` are those in `b`, where it has them."""
        return data_frame(map(_cells, self.rows), _COLUMNS, ("error", "grad_error"))

    def __repr__(self) -> str:
        report = self.report
        headline = report.headline[:1].lower() + report.headline[1:]
        lines = [f"Comparison of {self.a.name!r} with {self.b.name!r}: {headline}"]
        lines += [f"  {line}" for line in (report.reason, *report.notes) if line]
        lists = {
            "changed": [f"{place_of(node)}: {text}" for node, text in report.changed],
            "added": list(map(place_of, report.added)),
            "removed": list(map(place_of, self.removed)),
            "worst": list(map(str, self.worst(MOST_IN_REPR))),
        }
        for title, items in lists.items():
            if items:
                lines += [f"  {title}:", *(f"    {item}" for item in items[:MOST_IN_REPR])]
            if len(items) > MOST_IN_REPR:
                lines.append(f"    and {len(items) - MOST_IN_REPR:,} more, in `rows`")
        if lists["worst"] and self.b.clusters:
            lines.append("  `summary()` says which module adds how much.")
        return "\n".join(lines)


def place_of(node: Node) -> str:
    if node.cluster is None or node.name.startswith(f"{node.cluster.path}."):
        return repr(node.name)
    return f"{node.name!r} in {node.cluster.path}"


def _cells(row: Row) -> list[Any]:
    value = row.b or row.a
    assert value is not None
    place = [value.name, value.producer.op, module_of(value.producer), value.shape]
    names = [side and side.name for side in (row.a, row.b)]
    return [*place, *names, row.status, row.error, row.grad_status, row.grad_error, row.note]


def _outcome(status: str, error: float | None) -> str:
    return status if error is None else f"{status} (error {error:.2g})"


def _severity(row: Row) -> tuple[bool, float]:
    """Gradients differ wherever values do, so those come second."""
    in_value = row.status == "differs"
    return in_value, (row.error if in_value else row.grad_error) or 0.0
