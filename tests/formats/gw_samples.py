"""A graph that uses every field of the model, and a complete account of any graph."""

import numpy as np

from graphwidget import Cluster, Graph, Node, Value
from graphwidget.model import DotGroup, DotStyle, EdgeLook, Failure, Html, Position, Source, facts
from graphwidget.model.check import check
from graphwidget.tensors import Description, SummaryTensor, Tensor, TextTensor, summarize

ODD_ATTRS = {
    "floats": [np.nan, np.inf, -np.inf, -0.0, 1.0, 5e-324],
    "integers": (2**53 + 1, -(2**70), True),
    "index": (slice(None, 3, -1), ..., None, range(4)),
    "nested": {1: {"float": "nan"}, (2, 3): {b"\xff", 1j}},
    "arrays": [np.float16(0.1), np.array([[1, 2]], np.int8), np.dtype("float32")],
    "text": 'quote " \\ \0 \ud800 ñ <b>',
}

# Derived from the rest, or about the session rather than the graph.
NOT_SAVED = {"_current", "editor", "graph"}


def everything():
    g = Graph("everything")
    g.notes.append("Values per module only.")
    base = np.arange(30, dtype=np.float32).reshape(5, 6)
    x = g.input("x", base, grad=-base, device="cuda:0")
    g.delete(g.input("gone"))
    with g.cluster("block.inner", class_name="Inner") as inner:
        w = g.parameter("w", [np.nan, -0.0, np.inf], dtype="bfloat16")
        row, rest = g.multi_op("split", x, data=[base[0], base[1:]], attrs=ODD_ATTRS, backend="npu")
        written = g.op("add_", w, row, data=2**53 + 1, overwrites=1, kind="statement")
    with g.body("then") as body:
        g.output(g.op("neg", g.input("argument", shape=("batch", None, 3)), rest))
    numbers = np.array([1.0, np.nan, 0.0])
    for state in ("dropped", "changed"):
        description = Description((3,), "float64", "cpu", placement="Shard(0)")
        g.constant(state, SummaryTensor(description, summarize(numbers), numbers, state))
    g.constant("printed", TextTensor(Description((2,)), "[1 ...]"))
    g.constant("words", ["a", "ñ"])
    g.constant("empty", np.zeros((0, 3), np.complex64))
    failed = g.op("if", written, bodies=[body])
    g.output(failed, name="result")
    g.delete(g.input("last"))

    g.error = Failure(failed.producer, "RuntimeError: no")
    group = DotGroup({"rank": "same"}, (x.producer, w.producer))
    facts.DOT_STYLE.set(g, DotStyle(False, True, {"rankdir": "LR"}, (group,)))
    g.editor.connect([(x, w.producer)])
    facts.EDGE_LOOKS.set(w.producer, (EdgeLook(Position(0), {"label": Html("<b>late</b>")}),))
    x.producer.cluster = inner
    inner.backend, inner.returned = "npu", (rest,)
    facts.CLUSTER_LOOK.set(inner, {})
    node = written.producer
    node.marked, node.source = True, Source("model.py", 12, "y += w")
    facts.NONFINITE_GRADS.set(node, (Position(0),))
    facts.NODE_LOOK.set(node, {"shape": "box"})
    node.attrs["label"] = "text"
    node.attrs["label"] = ""
    facts.UPDATE_RATIO.set(w, 1e-3)
    rest.name = "rest"
    for number, tensor in enumerate(tensors_of(g)):
        tensor.description = tensor.description._replace(address=0x1000 * number or None)
    return g


def tensors_of(g):
    held = (t for node in g for v in node.outputs for t in (v.tensor, v.grad_tensor))
    return list(dict.fromkeys(filter(None, held)))


def account_of(g):
    """Found by reflection, so that a field which is added later is noticed too."""
    numbers = {tensor: number for number, tensor in enumerate(tensors_of(g))}
    storages = {None: None}

    def plain(item):
        if isinstance(item, Node | Value | Cluster):
            return type(item).__name__, item.path if isinstance(item, Cluster) else item.name
        if isinstance(item, Tensor):
            storage = storages.setdefault(item.description.storage, len(storages))
            state = "kept" if item.state == "live" else item.state
            facts = item.description._replace(storage=storage), state, item.stats, item.text
            return numbers[item], repr(facts), plain(item.read()), plain(item.preview)
        if isinstance(item, np.ndarray):
            content = item.tolist() if item.dtype.kind in "OT" else item.tobytes()
            return item.dtype.str, item.shape, content
        if isinstance(item, dict):
            return [(plain(key), plain(value)) for key, value in item.items()]
        if isinstance(item, list | tuple):
            return type(item).__name__, [plain(part) for part in item]
        if isinstance(item, set | frozenset):
            return type(item).__name__, sorted(map(repr, item))
        return type(item).__name__, repr(item)

    def fields(part):
        own = {**part.fields(), "annotations": sorted((part.annotations or {}).items())}
        if isinstance(part, Value):
            own["readers"] = part.consumers
        return {name: plain(field) for name, field in own.items() if name not in NOT_SAVED}

    values = [value for node in g for value in node.outputs]
    check(g)
    tables = plain(g.editor.outputs), g.editor.next_id
    return [tables, *(fields(part) for part in (g, *g.clusters.values(), *g.nodes, *values))]
