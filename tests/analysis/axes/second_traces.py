"""The independent answer for axis names: which sizes change when one size of the run does."""

from collections import Counter

import numpy as np

import graphwidget as gw


def depending_on_inputs(graph):
    found = set(graph.inputs)
    for node in graph:
        if found.intersection(node.inputs):
            found.update(node.outputs)
    return found


def judge(graph, others):
    """`others` maps a name to the same run with only that size changed.

    Gives the wrong names, and the batch and token axes that are named and unnamed.
    """
    wrong, named, unnamed = [], [], []
    dependent = depending_on_inputs(graph)
    for other in others.values():
        assert Counter(node.op for node in other) == Counter(node.op for node in graph)
    for node in graph:
        for value in node.outputs:
            twins = {name: other[node.id].outputs[value.index] for name, other in others.items()}
            for axis, (size, name) in enumerate(zip(value.shape or (), value.axes, strict=True)):
                changing = {key for key, twin in twins.items() if twin.shape[axis] != size}
                claimed = set((name or "").split("*")) & {*others}
                followed = changing & {"batch", "token"}
                entry = f"{value.name}{value.shape} {value.axes}: {axis} is {changing}"
                # One token that was sliced out stays one, and a kernel's height is its own.
                is_fixed = size == 1 or (node.kind == "parameter" and name in ("height", "width"))
                if (claimed - changing and not is_fixed) or (name and followed - claimed):
                    wrong.append(entry)
                elif followed and value in dependent:
                    (named if name else unnamed).append(entry)
    return wrong, named, unnamed


def assert_named_rightly(graph, others):
    wrong, named, unnamed = judge(graph, others)
    assert not wrong, wrong
    assert named
    assert len(named) >= 0.95 * (len(named) + len(unnamed)), unnamed


def written_out_attention(xp, array):
    """A small language model in NumPy's words, whose sizes are all 4."""
    rng = np.random.default_rng(0)
    table, weight = (array(rng.normal(size=(n, 16)).astype("float32")) for n in (9, 16))

    def model(input_ids):
        batch, tokens = input_ids.shape
        x = xp.take(table, input_ids, axis=0)
        q = xp.swapaxes((x @ weight).reshape((batch, tokens, 4, 4)), 1, 2)
        scores = xp.exp(q @ xp.swapaxes(q, 2, 3) / 99)
        weights = scores / xp.sum(scores, axis=-1, keepdims=True)
        x = x + xp.swapaxes(weights @ q, 1, 2).reshape((batch, tokens, 16))
        return {"logits": x @ table.T, "weights": weights}

    def trace(*shape):
        return gw.trace(model, array(np.ones(shape, "int32")))

    graph = trace(4, 4)
    assert_named_rightly(graph, {"batch": trace(5, 4), "token": trace(4, 6)})
    assert graph.value_for("logits").axes == ("batch", "token", "vocab")
    assert graph.value_for("weights").axes == ("batch", "head", "token", "token")
