"""Whatever is assigned, lookups stay right and a shown view hears of it."""

import random

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model import Failure, Source
from graphwidget.model.check import check
from graphwidget.view.frame import Frame
from tests.formats.gw_samples import account_of, everything


@pytest.fixture
def g():
    g = gw.Graph()
    x = g.input("x", [1.0, -2.0])
    with g.cluster("block.inner"):
        y = g.op("relu", x, data=[1.0, 0.0])
    with g.cluster("head"):
        left, _ = g.multi_op("split", y, data=[[1.0], [0.0]])
    g.output(left, name="logits")
    return g


ASSIGNMENTS = [
    "g.name = 'other'",
    "g.notes = ['a note']",
    "g.notes.append('a note')",
    "g.error = Failure(g['relu'], 'no')",
    "g['relu'].name = 'act'",
    "g['relu'].op = 'gelu'",
    "g['relu'].kind = 'statement'",
    "g['relu'].backend = 'npu'",
    "g['relu'].cluster = g.clusters['head']",
    "g['relu'].cluster = None",
    "g['relu'].overwrites = 0",
    "g['relu'].marked = True",
    "g['relu'].source = Source('model.py', 3)",
    "g['relu'].bodies = [g.clusters['head']]",
    "g['relu'].attrs['slope'] = 0.1",
    "g['relu'].output.name = 'hidden'",
    "g.clusters['head'].label = 'Head'",
    "g.clusters['head'].class_name = 'Linear'",
    "g.clusters['head'].backend = 'npu'",
    "g.clusters['head'].path = 'top'",
    "g.clusters['block'].parent = g.clusters['head']",
]


@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_an_assignment_reaches_the_view_and_the_file(g, assignment, tmp_path):
    view = gw.GraphView(g)
    before = view._structure["key"]
    exec(assignment, {"g": g, "Failure": Failure, "Source": Source})
    view._feed.flush()
    assert view._structure["key"] == Frame(g).structure.key != before
    view.close()
    g.save(tmp_path / "g.gw")
    assert account_of(gw.load(tmp_path / "g.gw")) == account_of(g)


def test_a_renamed_node_is_found_by_its_new_name_only(g):
    node = g["split"]
    node.name = "halves"
    assert (g["halves"], "split" in g) == (node, False)
    assert [value.name for value in node.outputs] == ["halves:0", "halves:1"]
    assert g.op("split", node.output).name == "split"


@pytest.mark.parametrize(
    ("assignment", "error", "words"),
    [
        ("g['relu'].name = 'x'", ValueError, "already has a node named 'x'"),
        ("g['relu'].name = 3", TypeError, "must be a string"),
        ("g['relu'].kind = 'layer'", ValueError, "kind must be one of"),
        ("g['relu'].cluster = 'head'", TypeError, "Expected a Cluster"),
        ("g['relu'].cluster = other.clusters['block']", ValueError, "no part of graph"),
        ("g['relu'].id = 7", AttributeError, "Node.id is read-only"),
        ("g['relu'].inputs = ()", AttributeError, "Node.inputs is read-only"),
        ("g.error = Failure(other['x'], 'no')", ValueError, "no part of graph"),
        ("g.clusters['head'].path = 'block'", ValueError, "already has a cluster"),
        ("g.clusters['block'].parent = g.clusters['block.inner']", ValueError, "inside itself"),
    ],
)
def test_a_bad_assignment_changes_nothing(g, assignment, error, words):
    before = account_of(g)
    with pytest.raises(error, match=words):
        exec(assignment, {"g": g, "other": everything(), "Failure": Failure})
    assert account_of(g) == before


def test_a_deleted_node_can_be_renamed_without_touching_the_graph(g):
    gone = g.op("neg", g["x"].output).producer
    g.delete(gone)
    gone.name, gone.cluster = "x", g.clusters["head"]
    check(g)


@pytest.mark.parametrize("seed", range(5))
def test_any_run_of_edits_keeps_the_invariants(seed):
    g, dice = everything(), random.Random(seed)
    for step in range(150):
        node, cluster = dice.choice(g.nodes), dice.choice(list(g.clusters.values()))
        other = dice.choice([None, *g.clusters.values()])
        edit = dice.randrange(6)
        if edit == 0:
            node.name = f"n{step}"
        elif edit == 1:
            node.cluster = other
        elif edit == 2:
            cluster.path = f"c{step}"
        elif edit == 3 and (other is None or cluster not in other.lineage()):
            cluster.parent = other
        elif edit == 4 and len(g) > 3 and not any(value.consumers for value in node.outputs):
            g.delete(node)
        else:
            with g.cluster(f"new{step % 3}"):
                g.op("neg", node.output, data=np.zeros(1))
        check(g)
    check(g.subgraph(g.nodes[::2]))


@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        (lambda g: g.editor.by_name.pop("relu"), "is found by name"),
        (lambda g: g.editor.reorder(g["x"].output, ()), "reads this graph"),
        (lambda g: g.clusters["head"].members.clear(), "is in its cluster"),
        (lambda g: g.editor.add_output(everything().outputs[0]), "outputs are its own"),
    ],
)
def test_check_names_what_is_broken(g, damage, rule):
    damage(g)
    with pytest.raises(AssertionError, match=rule):
        check(g)


def test_targets(g):
    relu = g["relu"].output
    for target in (relu, relu.producer, "relu", "block", g.clusters["block.inner"]):
        assert g.value_for(target) is relu
    assert g.value_for("logits") is g.outputs[0]
    with pytest.raises(KeyError, match="Did you mean 'block'"):
        g.value_for("blok")


def test_internal_members_are_not_offered(g):
    for part in (g, g["relu"], g["relu"].output, g.clusters["head"]):
        assert not {"editor", "annotations", "tensor", "members"} & set(dir(part))
        assert "outputs" in dir(part) or "data" in dir(part)
