"""Dropout that is active in eval mode, and training mode where nothing is trained."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.wording import and_others, by_line, finding, title
from graphwidget.model import Node
from graphwidget.model.facts import evidence as facts


def check(run: Run) -> Iterator[Finding]:
    if not facts.KNOWS_MODES.of(run.graph):
        raise NoEvidenceError("Modes are known only for runs of PyTorch.")
    modes = {node: mode for node in run.meanings if (mode := facts.MODE.of(node))}
    for nodes in by_line(node for node, mode in modes.items() if mode != "no_grad"):
        yield finding(
            "warning",
            nodes[0],
            f"{title(nodes[0])} drops {_share(nodes[0]):.0%} of its elements in a module in "
            "eval mode, so results are random.",
            and_others(nodes),
            "Pass `training=self.training`, or a probability of 0 in eval mode."
            if modes[nodes[0]] == "eval"
            else "eval() does not reach this layer: make it in `__init__`, as an attribute.",
            related=nodes,
        )
    if nodes := [node for node, mode in modes.items() if mode == "no_grad"]:
        yield finding(
            "note",
            nodes[0],
            f"{title(nodes[0])} runs in training mode under no_grad.",
            and_others(nodes),
            "If this is an evaluation, call model.eval() first.",
            related=nodes,
        )


def _share(node: Node) -> float:
    return float(node.raw_attrs.get("p", node.raw_attrs.get("dropout_p", 0)))
