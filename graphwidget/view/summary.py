"""What a host without widgets shows instead of the picture."""

from collections import Counter

from graphwidget.model import Value
from graphwidget.view.frame import Frame

MOST_LISTED = 6


def summary_text(frame: Frame) -> str:
    graph = frame.graph
    ops = Counter(node.op for node in graph.nodes if node.kind == "op")
    top_level = [path for path, cluster in graph.clusters.items() if cluster.parent is None]
    lines = {
        "inputs": [_typed(value.name, value) for value in graph.inputs],
        "outputs": [_typed(name, value) for name, value in graph._outputs],
        "clusters": top_level,
        "ops": [f"{count} × {op}" for op, count in ops.most_common()],
        "raised": [f"{graph.error.node.name}: {graph.error.message}"] if graph.error else [],
        "non-finite": [frame.finding.message] if frame.finding else [],
    }
    title = f"GraphView of {graph.name!r}: {len(graph):,} nodes, {len(graph.clusters):,} clusters"
    return "\n".join([title, *(f"  {k}: {_some(items)}" for k, items in lines.items() if items)])


def _typed(name: str, value: Value) -> str:
    return f"{name} {value._type_text()}"


def _some(items: list[str]) -> str:
    more = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
