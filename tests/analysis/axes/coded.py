"""Arrays whose elements spell their own index, so that the numbers tell if a label is right."""

import numpy as np

NAMES = ("a", "b", "c")
SIZE = 4
CODED = np.fromfunction(lambda a, b, c: 100 * a + 10 * b + c, (SIZE,) * 3, dtype="float32")
LABELS = {name: [f"{name}{i}" for i in range(SIZE)] for name in NAMES}

# In NumPy's words, each with the names that its result must have.
MOVES = {
    "xp.swapaxes(x, 0, 2)": "c b a",
    "xp.moveaxis(x, 0, 2)": "b c a",
    "x.reshape((16, 4))": "a*b c",
    "x.reshape((4, 16)).reshape((4, 4, 4))": "a b c",
    "xp.swapaxes(x, 0, 1).reshape((16, 4)).reshape((4, 4, 4))": "b a c",
    "x.reshape((4, 2, 2, 4))": "a - - c",
    "x.reshape((4, 2, 2, 4)).reshape((4, 4, 4))": "a b c",
    "x.reshape((8, 8))": "- -",
    "x[:, :3].reshape((4, 4, 3))": "a - -",
    "x[1]": "b c",
    "x[:, -1]": "a c",
    "x[:, 1:, ::2]": "a b c",
    "x[..., None, 1:3]": "a b - c",
    "xp.broadcast_to(x[:, None], (4, 4, 4, 4))": "a - b c",
    "xp.concatenate([x[:, 2:], x[:, :1]], axis=1)": "a b c",
    "xp.stack([x, x], axis=1)": "a - b c",
    "xp.split(x, 2, axis=1)[1]": "a b c",
    "xp.tile(x, (1, 2, 1))": "a - c",
    "xp.squeeze(x[:, 2:3], axis=1)": "a c",
    "xp.maximum(x, x * 0)": "a b c",
    "xp.sum(x[:, :1], axis=1)": "a c",
    "xp.sum(x[:, :1], axis=1, keepdims=True)": "a - c",
}
PRODUCTS = {
    "x @ xp.swapaxes(x, 1, 2)": "a b b",
    "xp.swapaxes(x, 1, 2) @ x": "a c c",
    "xp.einsum('abc,adc->bda', x, x)": "b b a",
    "xp.sum(x, axis=0)": "b c",
    "xp.mean(x, axis=(0, 2))": "b",
    "xp.sum(x, axis=0) + xp.swapaxes(xp.sum(x, axis=0), 0, 1)": "- -",
}


def names_in(text):
    return tuple(None if name == "-" else name for name in text.split())


def assert_labels_fit(value, data):
    for axis, name in enumerate(value.axes):
        labels = value.labels(axis)
        assert labels is not None or name not in NAMES
        for position, label in enumerate(labels or ()):
            digit = 10 ** (2 - NAMES.index(label[0]))
            assert {*(np.take(data, position, axis) // digit % 10).ravel()} == {int(label[1])}


def check_moves(trace, xp, *, skip=()):
    """`trace` makes the graph of a function of `CODED`."""
    cases = {code: names for code, names in {**MOVES, **PRODUCTS}.items() if code not in skip}
    graph = trace(lambda x: tuple(eval(code, {"xp": xp, "x": x}) for code in cases))
    graph.name_axes(graph.inputs[0], *NAMES, labels=LABELS)
    found = {code: value.axes for code, value in zip(cases, graph.outputs, strict=True)}
    assert {code: axes for code, axes in found.items() if axes != names_in(cases[code])} == {}
    for code, value in zip(cases, graph.outputs, strict=True):
        if code in MOVES:
            assert_labels_fit(value, eval(code, {"xp": np, "x": CODED}))
