"""The pieces that findings are put together from."""

from collections.abc import Iterable, Sequence

from graphwidget.analysis.blame import Finding
from graphwidget.model import Node, Source
from graphwidget.model.facts.findings import Phase, Severity

_NAMED = 3
_MOST_RELATED = 200


def finding(
    severity: Severity,
    node: Node | None,
    *sentences: str,
    phase: Phase = "forward",
    related: Iterable[Node] = (),
    source: Source | None = None,
) -> Finding:
    """The message ends with `source` or the node's own line. The registry fills in the rule."""
    source = source or (node.source if node else None)
    message = " ".join(filter(None, (*sentences, source and f"At {source}")))
    others = tuple(other for other in dict.fromkeys(related) if other is not node)
    return Finding(node, phase, message, severity=severity, related=others[:_MOST_RELATED])


def title(node: Node) -> str:
    """Such as `linear 'linear_3' in encoder.fc`, or `the input 'x'`."""
    if node.kind in ("input", "parameter", "constant"):
        return f"the {'weight' if node.kind == 'parameter' else node.kind} {node.name!r}"
    if node.kind == "statement":
        return f"a check in {node.cluster.path if node.cluster else 'the traced code'}"
    name = "" if node.name == node.op else f" {node.name!r}"
    return f"{node.op}{name}" + (f" in {node.cluster.path}" if node.cluster else "")


def with_line(node: Node) -> str:
    """The title of a node other than the finding's own."""
    return title(node) + (f" (`{node.source.text}`)" if node.source and node.source.text else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(map(repr, names[:_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def weights_named(weights: Sequence[Node]) -> str:
    return f"{counted(len(weights), 'weight')} ({listed([weight.name for weight in weights])})"


def and_others(nodes: Sequence[Node]) -> str:
    """For a fault that was found at all of `nodes`, and is reported at the first."""
    return f"The same holds at {counted(len(nodes) - 1, 'more op')}." if len(nodes) > 1 else ""


def by_line(nodes: Iterable[Node]) -> list[list[Node]]:
    """One line of code is one cause, however often it runs."""
    groups: dict[object, list[Node]] = {}
    for node in nodes:
        groups.setdefault(node.source or node, []).append(node)
    return list(groups.values())
