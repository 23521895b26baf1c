"""One declaration is all that copies, files and the page need to carry a new fact."""

import copy
import gzip
import json
import math
import pickle
import zipfile
from typing import Literal, NamedTuple

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model import Annotation, Cluster, Node, Position, Value
from graphwidget.model.check import check
from graphwidget.view.frame import Frame


class Remark(NamedTuple):
    about: Value
    edge: Position
    place: Cluster | None
    size: float
    sort: Literal["a", "b"] = "a"
    others: tuple[Node, ...] = ()
    counts: np.ndarray | None = None


REMARK = Annotation("test_remark", Node, Remark, shown=True)


@pytest.fixture
def g():
    g = gw.Graph()
    x, y = g.input("x", [1.0]), g.input("y", [2.0])
    with g.cluster("block") as block:
        total = g.op("add", x, y, data=[3.0])
    spare = g.op("neg", x, data=[-1.0])
    others = (spare.producer, x.producer)
    REMARK.set(total.producer, Remark(y, Position(1), block, math.inf, "b", others, np.arange(2)))
    return g


def reloaded(g, tmp_path):
    g.save(tmp_path / "g.gw")
    return gw.load(tmp_path / "g.gw")


@pytest.mark.parametrize(
    "duplicate",
    [
        reloaded,
        lambda g, _: g.subgraph(g.nodes),
        lambda g, _: copy.deepcopy(g),
        lambda g, _: pickle.loads(pickle.dumps(g)),
    ],
)
def test_a_copy_has_the_fact_about_its_own_parts(g, duplicate, tmp_path):
    twin = duplicate(g, tmp_path)
    *fields, counts = REMARK.of(twin["add"])
    others = (twin["neg"], twin["x"])
    assert fields == [twin["y"].output, 1, twin.clusters["block"], math.inf, "b", others]
    assert (counts.tolist(), type(twin)) == ([0, 1], gw.Graph)
    check(twin)


def test_the_page_is_sent_the_fact(g):
    packet = gzip.decompress(Frame(g).numbers)
    header = json.loads(packet[4 : 4 + int.from_bytes(packet[:4], "little")])
    assert header["annotations"]["node"]["test_remark"]["2"] == {
        "about": 1,
        "edge": 1,
        "place": "block",
        "size": "Infinity",
        "sort": "b",
        "others": [3, 0],
        "counts": [0, 1],
    }


def test_no_fact_refers_to_what_is_gone(g):
    part = g.subgraph(["add"])
    assert REMARK.of(part["add"]).others == (part["x"],)
    g.delete("neg")
    assert REMARK.of(g["add"]).others == (g["x"],)
    extra = g.input("extra")
    REMARK.set(g["add"], REMARK.of(g["add"])._replace(about=extra))
    g.delete(extra)
    assert REMARK.of(g["add"]) is None


@pytest.mark.parametrize(
    "wrong",
    [{"about": [9, 0]}, {"edge": 2}, {"place": []}, {"size": None}, {"sort": "c"}, {"others": 3}],
)
def test_a_fact_of_the_wrong_type_is_a_damaged_file(g, wrong, tmp_path):
    g.save(tmp_path / "g.gw")
    with zipfile.ZipFile(tmp_path / "g.gw") as old, zipfile.ZipFile(tmp_path / "b.gw", "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        document = json.loads(members["graph.json"])
        document["nodes"][2]["test_remark"].update(wrong)
        for name, data in {**members, "graph.json": json.dumps(document)}.items():
            new.writestr(name, data)
    with pytest.raises(gw.GraphWidgetError, match=r"nodes\[2\].* has a wrong 'test_remark'"):
        gw.load(tmp_path / "b.gw")
