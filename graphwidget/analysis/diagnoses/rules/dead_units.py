"""A layer whose activation passes nothing."""

from collections.abc import Iterator

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.activations import first_of_each_chain, layer_behind
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run, path
from graphwidget.analysis.diagnoses.values import is_zero, sample, size_of, span
from graphwidget.analysis.diagnoses.wording import and_others, finding, title
from graphwidget.analysis.ops import Category, convolution
from graphwidget.model import Node

_RECTIFIERS = ("relu", "relu6", "hardtanh", "clamp", "clampmin", "maximum", "threshold")
_SMOOTH = ("gelu", "silu", "mish", "hardswish", "softplus")
_FAR_BELOW_ZERO = -6.0
_MOST_UNITS = 0.9
_FEWEST_UNITS = _FEWEST_SAMPLES = 16


def check(run: Run) -> Iterator[Finding]:
    run.need_numbers()
    layers = {n: layer for n in run.ops(*_RECTIFIERS, *_SMOOTH) if (layer := layer_behind(run, n))}
    shares = {node: _dead_share(run, node, layer) for node, layer in layers.items()}
    # A layer that runs several times lives if it does in one of them.
    alive = {_weights(layers[node]) for node, share in shares.items() if not share}
    dead = [n for n, share in shares.items() if share and _weights(layers[n]) not in alive]
    for nodes in first_of_each_chain(dead):
        node, layer = nodes[0], layers[nodes[0]]
        share = shares[node]
        what = (
            "passes nothing"
            if share == 1
            else f"has {share:.0%} of its units dead for every sample"
        )
        yield finding(
            "warning",
            node,
            f"{title(node)} {what}: its input from {title(layer)} lies in {span(node.inputs[0])}, "
            "so next to no gradient goes back through it.",
            and_others(nodes),
            "Look at that layer's initialization and bias and at the learning rate, or use a "
            "leaky activation.",
            related=[*(value.producer for value in layer.inputs), *path(layer, node), *nodes],
        )
    if any(node.output.tensor.state in ("absent", "changed") for node in layers):
        raise NoEvidenceError("The numbers of some activations are unknown.")


def _weights(layer: Node) -> object:
    return tuple(v.producer for v in layer.inputs if v.producer.kind == "parameter") or layer


def _dead_share(run: Run, node: Node, layer: Node) -> float:
    """0 unless nearly all are. Trained networks are sparse, but not in the same units each time."""
    is_smooth = run.is_a(node, *_SMOOTH)
    corner = (node.inputs[0] if is_smooth else node.output).tensor.preview
    if corner is None or np.mean(corner < _FAR_BELOW_ZERO if is_smooth else corner == 0) < 0.5:
        return 0
    if is_smooth:
        stats = node.inputs[0].stats
        return float(stats is not None and stats.max is not None and stats.max < _FAR_BELOW_ZERO)
    elements = sample(node.output)
    if elements is not None and np.mean(elements == 0) < _MOST_UNITS:
        return 0
    data = (v for v in layer.inputs if v.producer not in run.from_weights)
    if is_zero(node.output.stats):
        return float(not all(is_zero(value.stats) for value in data))
    layout = convolution(layer) if run.is_a(layer, Category.CONVOLUTION) else None
    is_same = layer.output.shape == node.output.shape
    array = node.output.data if layout or is_same else None
    if array is None or not array.ndim:
        return 0
    axis = layout.result_layout.channel if layout else array.ndim - 1
    units = array.shape[axis]
    if units < _FEWEST_UNITS or (size_of(node.output) or 0) < units * _FEWEST_SAMPLES:
        return 0
    share = 1 - float(array.any(tuple(i for i in range(array.ndim) if i != axis)).mean())
    return share if share >= _MOST_UNITS else 0
