import copy
import pickle
from collections.abc import Mapping

import numpy as np
import pytest

from graphwidget import Graph, load

duplicates = pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))]
)


@pytest.fixture(scope="module")
def chain():
    g = Graph("chain")
    value = g.input("x", np.zeros(1))
    for layer in range(2_000):
        with g.cluster(f"layer{layer}"):
            value = g.op("add", value, g.parameter(f"w{layer}", [1.0]), data=[layer + 1.0])
    g.output(value)
    return g


@duplicates
def test_a_deep_graph_is_copied_whole_and_apart(chain, duplicate):
    twin = duplicate(chain)
    assert twin.to_dot(depth=2) == chain.to_dot(depth=2)
    np.testing.assert_array_equal(twin.outputs[0].data, [2_000.0])
    twin.op("neg", twin.outputs[0])
    assert (len(twin), chain.outputs[0].consumers) == (len(chain) + 1, ())


@duplicates
def test_held_parts_stay_parts_of_the_copy(chain, duplicate):
    last = chain.outputs[0].producer
    value, node, cluster, twin = duplicate((last.inputs[0], last, last.cluster, chain))
    assert twin is not chain
    assert node is twin[last.id]
    assert (value.consumers, cluster) == ((node,), twin.clusters["layer1999"])
    assert duplicate(last.output).producer.inputs[0].data == [1_999.0]


@duplicates
def test_a_deleted_node_keeps_its_fields(duplicate):
    g = Graph()
    gone = g.op("neg", g.input("x", [1.0]), data=[-1.0])
    g.delete(gone)
    twin = duplicate(gone)
    assert (twin.data, twin.producer.inputs[0].name) == ([-1.0], "x")


@duplicates
def test_a_loaded_graph(chain, duplicate, tmp_path):
    chain.subgraph(chain.nodes[:3]).save(tmp_path / "g.gw")
    twin = duplicate(load(tmp_path / "g.gw"))
    assert [node.output.data for node in twin] == [0.0, 1.0, 1.0]


def test_a_shallow_copy_shares_the_parts(chain):
    node = chain[2]
    assert copy.copy(chain)[2] is node
    assert copy.copy(node).outputs is node.outputs
    assert (copy.copy(node.output).name, copy.copy(node.cluster).path) == ("add", "layer0")


def test_a_mistyped_cluster_is_named_with_the_nearest():
    g = Graph()
    with g.cluster("encoder"):
        g.op("f")
    with pytest.raises(KeyError, match=r"no cluster 'encodr'\. Did you mean 'encoder'\?"):
        g.clusters["encodr"]
    assert isinstance(g.clusters, Mapping)
    assert (g.clusters.get("encodr"), "encodr" in g.clusters) == (None, False)
    assert g.clusters == {"encoder": g.clusters["encoder"]}
