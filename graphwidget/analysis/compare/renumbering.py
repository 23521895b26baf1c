"""A layer that is inserted into a numbered container renames all that follow. This undoes that."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from graphwidget.analysis.compare.alignment import align
from graphwidget.model import Cluster, Graph, Node

Layers = dict[str, Cluster]

_WEIGHTS_TO_TELL = 8


class Renumbering:
    """Translates the dotted paths and names of `b` into those of `a`."""

    def __init__(self, a: Graph, b: Graph) -> None:
        # By the container's path in `a`, and the layer's number in `b`.
        self._numbers: dict[tuple[str, str], str] = {}
        in_a, in_b = _containers(a), _containers(b)
        for path in sorted(in_b, key=len):
            container = self.translate(path)
            if container in in_a:
                for ours, theirs in _line_up(in_a[container], in_b[path]).items():
                    self._numbers[container, ours] = theirs

    def translate(self, path: str) -> str:
        if not self._numbers:
            return path
        labels: list[str] = []
        calls: list[str] = []
        for part in path.split("."):
            label, mark, call = part.partition("#")
            labels.append(self._numbers.get((".".join(labels), label), label))
            calls.append(mark + call)
        return ".".join(label + call for label, call in zip(labels, calls, strict=True))


def _containers(graph: Graph) -> dict[str, Layers]:
    found: dict[str, Layers] = defaultdict(dict)
    for path, cluster in graph.clusters.items():
        container, _, label = path.rpartition(".")
        if label.isdigit() and "#" not in container:
            found[container][label] = cluster
    return found


def _line_up(a: Layers, b: Layers) -> dict[str, str]:
    """For each number of `b` its number in `a`, or one that `a` lacks. Empty if nothing moved."""
    classes_a, classes_b = ({n: c.class_name for n, c in layers.items()} for layers in (a, b))
    if classes_a == classes_b:
        return {}
    marks_a, marks_b = ([_marks(cluster) for cluster in layers.values()] for layers in (a, b))
    common = set(marks_a) & set(marks_b)
    keys = [[mark if mark in common else mark[0] for mark in marks] for marks in (marks_a, marks_b)]
    numbers_a, numbers_b = list(a), list(b)
    lined_up = {numbers_b[j]: numbers_a[i] for i, j in align(*keys)}
    taken = set(lined_up.values())
    for number in b.keys() - lined_up.keys():
        stayed = number in a and number not in taken and classes_a[number] == classes_b[number]
        lined_up[number] = number if stayed else f"{number}+"
    return lined_up


def _marks(layer: Cluster) -> tuple[Hashable, Hashable]:
    """What kind of layer it is, and which one."""
    weights = [node for node in layer.nodes if node.kind == "parameter"][:_WEIGHTS_TO_TELL]
    shapes = tuple(weight.output.shape for weight in weights)
    return (layer.class_name, shapes), tuple(map(_signs, weights))


def _signs(weight: Node) -> bytes | None:
    """Unlike the numbers, these survive a change of dtype."""
    corner = weight.output.tensor.preview
    return None if corner is None or corner.dtype.kind != "f" else np.signbit(corner).tobytes()
