"""The independent answer for axis names: which sizes change when one size of the run does."""

from collections import Counter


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
                # One token that was sliced out stays one.
                if (claimed - changing and size > 1) or (name and followed - claimed):
                    wrong.append(entry)
                elif followed and value in dependent:
                    (named if name else unnamed).append(entry)
    return wrong, named, unnamed


def assert_named_rightly(graph, others):
    wrong, named, unnamed = judge(graph, others)
    assert not wrong
    assert named
    assert len(named) >= 0.95 * (len(named) + len(unnamed)), unnamed
