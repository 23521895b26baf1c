import collections
import dataclasses
import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import leaves, replace_leaves
from graphwidget.capture.core.plain_values import plain
from graphwidget.capture.registry import recorder_for
from tests.libraries import need

X = np.ones(2)
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    data: object


def is_array(item):
    return isinstance(item, np.ndarray)


@pytest.mark.parametrize(
    ("fn", "args", "kwargs", "names"),
    [
        (lambda x: x, X, None, ["x"]),
        (lambda xs: xs, [X, X + 1], None, ["xs.0", "xs.1"]),
        (lambda pair: pair, Pair(X, X + 1), None, ["pair.left", "pair.right"]),
        (lambda x, *rest, **more: x, (X, X + 1), {"z": X + 2}, ["x", "rest.0", "z"]),
        (lambda ids, mask: ids, {"mask": X, "ids": X + 1}, None, ["mask", "ids"]),
        (lambda ids, **more: ids, {"ids": X, "types": X + 1}, None, ["ids", "types"]),
        (lambda batch, **more: batch, {"ids": X}, None, ["batch.ids"]),
        (lambda ids: ids, ({"ids": X},), None, ["ids.ids"]),
    ],
)
def test_arguments_are_named_after_parameters(fn, args, kwargs, names):
    assert [value.name for value in gw.trace(fn, args, kwargs).inputs] == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fn": "model"}, "module or a function"),
        ({"kwargs": [X]}, "kwargs must be a mapping"),
        ({"args": {"x": X}, "kwargs": {"x": X}}, "both in args and in kwargs"),
        ({"backward": "yes"}, "backward must be"),
        ({"errors": "ignore"}, "errors must be"),
        ({"max_bytes": -1}, "zero or more"),
        ({"max_bytes": math.nan}, "zero or more"),
        ({"max_bytes": "1GB"}, "number of bytes"),
    ],
)
def test_a_wrong_call_names_its_fault(options, message):
    with pytest.raises(gw.GraphWidgetError, match=message):
        gw.trace(**{"fn": lambda x: x, "args": X, **options})


def test_the_original_exception_is_raised_with_a_hint():
    error = KeyError("layer")

    def f(x):
        raise error

    for _ in range(2):
        with pytest.raises(KeyError) as caught:
            gw.trace(f, X, max_bytes=math.inf)
    assert (caught.value, error.args) == (error, ("layer",))
    [hint] = error.__notes__
    assert 'errors="keep"' in hint


def test_the_framework_follows_from_what_the_code_refers_to():
    jnp = need("jax.numpy")

    def helper(x):
        return jnp.tanh(x)

    def recorder(fn, *args):
        return recorder_for(Call(fn, args, {}, False, 0, False)).partition(".")[0]

    assert recorder(lambda x: helper(np.exp(x)), X) == "jax"
    assert recorder(lambda x: x, {"nested": [jnp.asarray(X)]}) == "jax"
    assert recorder(lambda x: np.tanh(x), X) == "numpy"


def test_tracing_numpy_imports_no_framework():
    code = (
        "import sys, numpy, graphwidget as gw; gw.trace(numpy.tanh, numpy.ones(2));"
        "assert not {'torch', 'jax', 'mlx', 'paddle', 'mindspore'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_containers_of_every_kind_are_entered_and_never_changed():
    tree = {"pair": Pair(X, None), "frozen": Frozen([X]), "object": SimpleNamespace(x=X)}
    tree["cycle"] = tree
    doubled = replace_leaves(tree, is_array, lambda array: array * 2)
    paths = ["pair.left", "frozen.data.0", "object.x"]
    assert [(path, leaf[0]) for path, leaf in leaves(tree, is_array)] == [(p, 1) for p in paths]
    del doubled["cycle"]
    assert [(path, leaf[0]) for path, leaf in leaves(doubled, is_array)] == [(p, 2) for p in paths]


def test_attributes_become_plain_values():
    value = (np.int64(2**53 + 1), [np.float32, np.dtype("int8"), ...], {1: slice(np.int8(1), None)})
    assert plain(value) == (2**53 + 1, ["float32", "int8", "..."], {"1": slice(1, None)})
    assert plain(object()) == plain(object())
