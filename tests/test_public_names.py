"""Programs depend on public_names.txt: add lines or optional arguments, and remove nothing."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import graphwidget as gw
from graphwidget.cli import main

PINNED = Path(__file__).with_name("public_names.txt")


def signature(function):
    """Without annotations, which each Python prints in its own way."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if inspect.isfunction(parameter.default):
            parameter = parameter.replace(default=parameter.default.__name__)
        parameters.append(parameter.replace(annotation=parameter.empty))
    return str(inspect.Signature(parameters))


def members(title, thing):
    """What the package's own classes define, whatever ipywidgets adds."""
    classes = [cls for cls in type(thing).__mro__ if cls.__module__.startswith("graphwidget")]
    names = {name for cls in classes for name in vars(cls)}
    if not isinstance(thing, gw.GraphView):
        names |= set(getattr(thing, "__dict__", ()))
    names -= getattr(thing, "INTERNAL", set())
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(thing, name)
        yield f"{title}.{name}{signature(member) if inspect.ismethod(member) else ''}"


def interface():
    for prefix, module in (("", gw), ("search.", gw.search)):
        for name in module.__all__:
            thing = getattr(module, name)
            is_called = inspect.isfunction(thing) or name in ("Graph", "GraphView", "NodeNamer")
            yield f"{prefix}{name}{signature(thing) if is_called else ''}"

    g = gw.Graph()
    x = g.input("x", [-1.0])
    with g.cluster("block") as block:
        g.output(g.op("log", x, data=[float("nan")]))
    comparison = gw.compare(g, g)
    view = gw.GraphView(g)
    things = [g, x.producer, x, x.stats, block, g.find_nonfinite(), comparison, comparison.rows[0]]
    for thing in [*things, gw.NodeNamer(), gw.limits, view]:
        yield from members(type(thing).__name__, thing)
    view.close()


def test_names_and_signatures():
    assert list(interface()) == PINNED.read_text().splitlines()


def test_flags(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    flags = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", capsys.readouterr().out))
    assert flags == {
        "-h",
        "--help",
        "-o",
        "--output",
        "--print",
        "--summary",
        "--diagnose",
        "--as-written",
    }


def test_importing_loads_no_framework():
    code = "import sys; from graphwidget import *; print(*sys.modules)"
    project = Path(__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=project, text=True).split()
    assert not {"torch", "jax", "onnx", "mlx", "paddle", "mindspore", "tflite"} & set(loaded)
