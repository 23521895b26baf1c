"""A layer that sits on the flat of its activation."""

from collections.abc import Iterator

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.activations import first_of_each_chain, layer_behind
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run, path
from graphwidget.analysis.diagnoses.values import sample, span, unmoved
from graphwidget.analysis.diagnoses.wording import and_others, finding, title
from graphwidget.analysis.ops import Category
from graphwidget.model import Node

# The results beyond which the slope is under a fiftieth of its peak.
_STEEP = {
    "tanh": (-0.99, 0.99),
    "sigmoid": (0.005, 0.995),
    "softsign": (-0.86, 0.86),
    "hardsigmoid": (0.0, 1.0),
}
_MOST = 0.7
_CLEARLY_WRONG = 0.25


def check(run: Run) -> Iterator[Finding]:
    run.need_numbers()
    layers = {n: layer for n in run.ops(*_STEEP) if (layer := layer_behind(run, n))}
    layers = {node: layer for node, layer in layers.items() if not _is_gate(run, node)}
    shares = {node: _flat_share(run, node) for node in layers}
    flat = [node for node, share in shares.items() if share and share >= _MOST]
    verdicts = {node: node in run.before_layer or _is_wrong(run, node) for node in flat}
    flat = [node for node in flat if verdicts[node] is not False]
    for nodes in first_of_each_chain(flat):
        node, layer = nodes[0], layers[nodes[0]]
        yield finding(
            "warning" if verdicts[node] else "note",
            node,
            f"{shares[node]:.0%} of the results of {title(node)} are on its flat ends: its input "
            f"from {title(layer)} lies in {span(node.inputs[0])}, so little gradient goes back.",
            and_others(nodes),
            "Normalize that layer's input, or start from smaller weights.",
            related=[*(value.producer for value in layer.inputs), *path(layer, node), *nodes],
        )
    if None in shares.values():
        raise NoEvidenceError("The elements of some activations were not kept: raise max_bytes.")


def _flat_share(run: Run, node: Node) -> float | None:
    low, high = _STEEP[run.meanings[node].name]
    if (elements := sample(node.output)) is not None:
        return float(np.mean((elements <= low) | (elements >= high)))
    stats = node.output.stats
    return 0 if stats and low < (stats.min or 0) and (stats.max or 0) < high else None


def _is_gate(run: Run, node: Node) -> bool:
    """A trained gate is often wide open or shut."""
    readers = node.output.readers
    return bool(readers) and all(
        run.is_a(r, "mul", "rsub") and (r.op == "rsub" or len(r.inputs) > 1) for r in readers
    )


def _is_wrong(run: Run, node: Node) -> bool | None:
    """A last activation is rightly on its flat ends where the model is sure, and is right."""
    for loss in run.ops(Category.LOSS, "sub"):
        if len(loss.inputs) > 1 and any(unmoved(value) is node.output for value in loss.inputs):
            given, wanted = map(sample, loss.inputs[:2])
            if given is not None and wanted is not None and given.shape == wanted.shape:
                return float(np.abs(given - wanted).mean()) > _CLEARLY_WRONG
    return None
