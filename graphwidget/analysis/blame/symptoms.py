"""The places where a NaN or Inf does harm: results, choices made from it, and failed checks."""

from collections.abc import Iterable, Iterator

import numpy as np

from graphwidget.analysis.blame.evidence import Clue, Evidence, can_be_flawed
from graphwidget.analysis.fills import mixes_elements
from graphwidget.analysis.ops import short_name
from graphwidget.analysis.structure import is_leaf, results_of, returned_by_bodies
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Node, Value, graph_of

_CHOOSING = frozenset(("argmax", "argmin", "topk", "topkv2", "multinomial", "categorical"))
_TESTS = frozenset(("isnan", "isinf", "isfinite", "isposinf", "isneginf", "isreal"))


def symptoms(evidence: Evidence) -> list[Clue]:
    graph = evidence.graph
    results = results_of(graph)
    clues = [clue for value in results if (clue := evidence.clue(value))]
    clues += [(v, "nan") for v in _behind(results, tests=False) if evidence.holds(v, "nan")]
    for node in graph.nodes:
        if _chooses(node):
            clues += [c for v in node.inputs if (c := evidence.clue(v)) and _sways(c, node)]
    if graph.error is not None:
        clues += [clue for v in _failed_on(graph.error.node) if (clue := evidence.clue(v))]
    return clues


def absorbed_input(evidence: Evidence) -> Value | None:
    """An input whose Inf a layer spread, though something like `tanh` later made it finite."""

    def onward(value: Value) -> list[Value]:
        results = (result for reader in value.readers for result in reader.outputs)
        return [result for result in results if evidence.clue(result)]

    for value in evidence.graph.inputs:
        if not value.tensor.deferred and evidence.holds(value, "inf"):
            spread = breadth_first(onward(value), onward)
            if value not in evidence.masks and any(mixes_elements(v.producer) for v in spread):
                return value
    return None


def _chooses(node: Node) -> bool:
    name = short_name(node.op)
    if name in ("max", "min"):
        return len(node.outputs) == 2 and bool(node.outputs[1].readers)
    return name in _CHOOSING


def _sways(clue: Clue, chooser: Node) -> bool:
    """An infinity on the losing side changes no choice."""
    value, flaw = clue
    data = value.data if flaw == "inf" else None
    if data is None:
        return True
    takes_least = "min" in chooser.op.lower() or chooser.attrs.get("largest") is False
    return bool((data == (-np.inf if takes_least else np.inf)).any())


def _behind(values: Iterable[Value], *, tests: bool) -> Iterator[Value]:
    """The floats from which those of `values` that are integers or booleans were computed."""

    def sources(value: Value) -> list[Value]:
        node = value.producer
        if can_be_flawed(value.tensor) or _reads_no_element(node):
            return []
        return [*node.inputs, *returned_by_bodies(node)] if tests or not _is_test(node) else []

    discrete = [value for value in values if not can_be_flawed(value.tensor)]
    return (value for value in breadth_first(discrete, sources) if can_be_flawed(value.tensor))


def _reads_no_element(node: Node) -> bool:
    name = short_name(node.op)
    return name.endswith("like") or name.startswith("new") or name in ("shape", "size")


def _is_test(node: Node) -> bool:
    """Code that asks for NaNs expects them."""
    name = short_name(node.op)
    return name in _TESTS or (name in ("eq", "ne") and len(node.inputs) > len(set(node.inputs)))


def _failed_on(failed: Node) -> list[Value]:
    """An op's operands. A `raise` has none: Python read them, so no op of the graph did."""
    values = list(failed.inputs)
    if failed.kind == "statement":
        unread = [
            node.output
            for node in graph_of(failed).nodes
            if node is not failed
            and not is_leaf(node)
            and not any(value.readers for value in node.outputs)
        ]
        conditions = [value for value in unread if not can_be_flawed(value.tensor)]
        values += [value for value in unread if can_be_flawed(value.tensor)]
        values += [
            v for v in conditions if v is conditions[-1] or v.producer.source == failed.source
        ]
    return [*values, *_behind(values, tests=True)]
