"""What a host without widgets shows instead of the picture."""

import math
from collections import Counter
from collections.abc import Sequence

from graphwidget.analysis.tables.table import escaped
from graphwidget.model import Cluster, Graph, Value
from graphwidget.view.frame import Frame

MOST_LISTED = 6
MOST_ROWS = 40
LONGEST_TEXT = 400
_LISTED_APART = ("raised", "nonfinite")


def summary_text(frame: Frame) -> str:
    graph = frame.graph
    ops = Counter(node.op for node in graph.nodes if node.kind == "op")
    top_level = [path for path, cluster in graph.clusters.items() if cluster.parent is None]
    lines = {
        "inputs": [_typed(value.name, value) for value in graph.inputs],
        "outputs": [_typed(name, value) for name, value in graph.editor.outputs],
        "clusters": top_level,
        "ops": [f"{count} × {op}" for op, count in ops.most_common()],
        "raised": [f"{graph.error.node.name}: {graph.error.message}"] if graph.error else [],
        "non-finite": _nonfinite(frame),
        "problems": [
            f"{finding.rule} at {finding.node.name}"
            for finding in frame.findings or ()
            if finding.node and finding.severity != "note" and finding.rule not in _LISTED_APART
        ],
        "compared": repr(frame.comparison).splitlines()[:1] if frame.comparison else [],
    }
    listed = (f"  {name}: {_some(items)}" for name, items in lines.items() if items)
    return "\n".join([_title(frame), *listed])


def summary_table(frame: Frame, first_nonfinite: Frame | None) -> tuple[str, str]:
    """The summary above a table of the modules, as HTML and as text."""
    lines = [*summary_text(frame).splitlines(), *(f"  {note}" for note in frame.graph.notes)]
    if first_nonfinite and first_nonfinite.finding and first_nonfinite is not frame:
        step, finding = first_nonfinite.step, first_nonfinite.finding
        lines.insert(1, f"  non-finite at step {step}: {finding.message}")
    lines = [_cut(line) for line in lines[:MOST_ROWS]]
    rows = [[_cut(cell) for cell in row] for row in _rows(frame.graph)]
    markup = f"<pre>{escaped(chr(10).join(lines))}</pre>"
    if len(rows) > 1:
        markup += f"<table>{_html_row(rows[0], 'th')}"
        markup += "".join(_html_row(row, "td") for row in rows[1:]) + "</table>"
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    return markup, "\n".join(lines)


def _nonfinite(frame: Frame) -> list[str]:
    if not frame.is_checked:
        return ["not checked yet; find_nonfinite() of the graph tells"]
    return [frame.finding.message] if frame.finding else []


def _title(frame: Frame) -> str:
    graph = frame.graph
    title = f"GraphView of {graph.name!r}"
    if frame.step is not None:
        title += f" at step {frame.step:,}"
    # An output keeps the text that it was displayed with, also after the first step has come.
    return (
        f"{title}: {len(graph):,} nodes, {len(graph.clusters):,} clusters" if len(graph) else title
    )


def _rows(graph: Graph) -> list[Sequence[str]]:
    """Whole levels of clusters for as long as they fit; without clusters, the kinds of ops."""
    level = [cluster for cluster in graph.clusters.values() if cluster.parent is None]
    if not level:
        ops = Counter(node.op for node in graph.nodes if node.kind == "op").most_common()
        return [("Op", "Count"), *((op, f"{n:,}") for op, n in ops[:MOST_ROWS]), *_more(ops, 2)]
    rest, chosen = _more(level, 5), set(level[:MOST_ROWS])
    while (level := [child for c in level for child in c.children]) and (
        len(chosen) + len(level) <= MOST_ROWS
    ):
        chosen.update(level)
    rows = [_row(cluster) for cluster in graph.clusters.values() if cluster in chosen]
    return [("Module", "Class", "Output", "Ops", "Parameters"), *rows, *rest]


def _more(items: Sequence[object], columns: int) -> list[Sequence[str]]:
    more = len(items) - MOST_ROWS
    return [(f"and {more:,} more", *[""] * (columns - 1))] if more > 0 else []


def _row(cluster: Cluster) -> Sequence[str]:
    nodes = cluster.nodes
    read = {value.producer for node in nodes for value in node.inputs}
    shapes = [node.output.shape for node in {*nodes, *read} if node.kind == "parameter"]
    sizes = [math.prod(s) for s in shapes if s is not None and all(type(n) is int for n in s)]  # type: ignore[arg-type]
    return (
        cluster.path,
        cluster.class_name or "",
        next((value.type_text() for value in cluster.returned or cluster.outputs), ""),
        f"{sum(node.kind == 'op' for node in nodes):,}",
        f"{sum(sizes):,}" if len(sizes) == len(shapes) else "?",
    )


def _html_row(cells: Sequence[str], tag: str) -> str:
    listed = (f'<{tag} style="text-align:left">{escaped(cell)}</{tag}>' for cell in cells)
    return f"<tr>{''.join(listed)}</tr>"


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"


def _typed(name: str, value: Value) -> str:
    return f"{name} {value.type_text()}"


def _some(items: list[str]) -> str:
    more = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
