"""Two real gloo processes on loopback."""

import json

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.pytorch.processes import run_ranks
from tests.libraries import need

torch = need("torch")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    run_ranks("ranks.py", folder)
    return folder


def test_compare_finds_where_the_ranks_part(folder):
    first = gw.compare(gw.load(folder / "rank0.gw"), gw.load(folder / "rank1.gw")).first
    assert first.cluster.path == "module.2"


@pytest.mark.parametrize("rank", [0, 1])
def test_a_sharded_value_shows_its_own_shard_and_starts_no_collective(folder, rank):
    assert json.loads((folder / f"rank{rank}.json").read_text()) == {
        "placements": [
            "Shard(dim=0) of (4, 3) on ranks [0, 1]",
            "Partial(sum) of (2,) on ranks [0, 1]",
        ],
        "data": [[2 * (rank + 1)] * 3] * 2,
        "grad": 2,
        "summand": rank + 1,
        "collectives": 0,
    }


@pytest.mark.skipif(torch.__version__ < "2.6", reason="FSDP2 needs CUDA")
@pytest.mark.parametrize("name", ["trace", "summaries", "backward", "record"])
def test_under_fsdp_the_graph_is_that_of_the_plain_model(folder, name):
    def outline(graph):
        return [(n.name, n.cluster and n.cluster.path, [v.name for v in n.inputs]) for n in graph]

    sharded, plain = (gw.load(folder / f"{name} {kind}.gw") for kind in ("sharded", "plain"))
    assert outline(sharded) == outline(plain)
    assert [note[:8] for note in sharded.notes] == ["Not kept"] * (name == "summaries")
    for node in plain:
        value, expected = sharded[node.name].output, node.output
        assert value.stats.norm == pytest.approx(expected.stats.norm, rel=1e-4)
        if name != "summaries":
            np.testing.assert_allclose(value.data, expected.data, atol=1e-5)
        if expected.grad is not None:
            np.testing.assert_allclose(value.grad, expected.grad, atol=1e-4)
