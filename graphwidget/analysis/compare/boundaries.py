"""Pairing two runs of different frameworks, whose ops have nothing in common but the modules."""

import math
import re
from collections.abc import Iterable, Iterator

from graphwidget.analysis.compare.matching import pair_inputs
from graphwidget.analysis.compare.measuring import Meter
from graphwidget.analysis.compare.regions import is_float
from graphwidget.analysis.structure import is_leaf
from graphwidget.model import Cluster, Graph, Node, Value
from graphwidget.model.shapes import shapes_agree

Pair = tuple[Value, Value]

_SHARED_OPS_OF_ONE_FRAMEWORK = 1 / 3
_OPS_TO_TELL = 4


def are_different_frameworks(a: Graph, b: Graph) -> bool:
    ops_a, ops_b = ([n.op for n in graph.nodes if not is_leaf(n)] for graph in (a, b))
    if not ops_a or not ops_b:
        return False
    common = set(ops_a) & set(ops_b)
    shared = max(sum(op in common for op in ops) / len(ops) for ops in (ops_a, ops_b))
    spelled_alike = {op[:1].isupper() for op in ops_a} == {op[:1].isupper() for op in ops_b}
    return shared < _SHARED_OPS_OF_ONE_FRAMEWORK and (
        not spelled_alike or min(len(ops_a), len(ops_b)) >= _OPS_TO_TELL
    )


def pair_outputs(a: Graph, b: Graph) -> list[Pair]:
    """By name, and the rest by position."""
    in_a, in_b = (list(zip(g.output_names, g.outputs, strict=True)) for g in (a, b))
    named_a, named_b = dict(in_a), dict(in_b)
    chosen = {name for name in named_a.keys() & named_b.keys() if _is_chosen(name, named_a[name])}
    rest_a, rest_b = ([v for name, v in side if name not in chosen] for side in (in_a, in_b))
    by_name = [(named_a[name], value) for name, value in in_b if name in chosen]
    return by_name + list(zip(rest_a, rest_b, strict=False))


def pair_boundaries(a: Graph, b: Graph, meter: Meter) -> list[Pair]:
    """Inputs, the results of modules, and outputs. Exporters reshape weights, so not those."""
    pairs = {ours.output: theirs.output for ours, theirs in pair_inputs(a, b).items()}
    # The run that knows what its modules returned says what to look for in the other.
    swap = _count_returns(b) > _count_returns(a)
    guide, other = (b, a) if swap else (a, b)
    counterparts = {_plain_path(path): cluster for path, cluster in other.clusters.items()}
    leaving = _leaving_values(other) | _leaving_values(guide)
    for path, cluster in guide.clusters.items():
        counterpart = counterparts.get(_plain_path(path))
        if counterpart is None:
            continue
        for result in cluster.returned or leaving.get(cluster, []):
            if cluster not in _lineage(result.producer):
                continue
            options = [
                (found, wanted) if swap else (wanted, found)
                for wanted in _with_folded_modules(result, counterparts)
                for found in reversed(leaving.get(counterpart, []))
                if are_alike(wanted, found)
            ]
            if options:
                theirs, ours = _closest(options, meter)
                pairs.setdefault(ours, theirs)
    pairs |= {ours: theirs for theirs, ours in pair_outputs(a, b)}
    return [(theirs, ours) for ours, theirs in pairs.items()]


def _is_chosen(name: str, value: Value) -> bool:
    """An output that was given no name goes by its value's, which a counter may have made."""
    return name != value.name or not name.startswith(value.producer.op)


def _count_returns(graph: Graph) -> int:
    return sum(bool(c.returned) and not c.is_body for c in graph.clusters.values())


def _plain_path(path: str) -> str:
    return re.sub(r"[/.\[\]]+", ".", path).strip(".")


def _lineage(node: Node) -> list[Cluster]:
    return node.cluster.lineage() if node.cluster else []


def _leaving_values(graph: Graph) -> dict[Cluster, list[Value]]:
    """For every cluster at once, the results of its ops that are read outside it."""
    leaving: dict[Cluster, list[Value]] = {}
    results = set(graph.outputs)
    for node in graph.nodes:
        for value in () if is_leaf(node) else node.outputs:
            readers = [set(_lineage(reader)) for reader in value.readers]
            for cluster in _lineage(node):
                if value in results or any(cluster not in around for around in readers):
                    leaving.setdefault(cluster, []).append(value)
    return leaving


def _with_folded_modules(value: Value, counterparts: dict[str, Cluster]) -> Iterator[Value]:
    """A result, then those of the next modules if an exporter folded them in, as BatchNorm."""
    seen = set()
    while value not in seen:
        seen.add(value)
        yield value
        reader = next(iter(value.readers)) if len(value.readers) == 1 else None
        module = reader.cluster if reader else None
        if module and module.returned and _plain_path(module.path) not in counterparts:
            value = module.returned[0]


def are_alike(a: Value, b: Value) -> bool:
    return shapes_agree(a.shape, b.shape) and is_float(a) == is_float(b)


def _closest(options: Iterable[Pair], meter: Meter) -> Pair:
    """Where a module hands out several values of one shape, the numbers tell which is which."""
    candidates = list(options)

    def error(pair: Pair) -> float:
        found = meter.values(*pair)
        return math.inf if found is None else found.relative(peaks=False)

    return candidates[0] if len(candidates) == 1 else min(candidates, key=error)
