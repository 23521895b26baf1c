"""A large graph's file has an index, which must give what its `graph.json` gives."""

import copy
import json
import pickle
import random
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

import graphwidget as gw
from graphwidget.formats.gw import columns
from graphwidget.formats.gw.reader import read
from graphwidget.model.check import check
from tests.formats.gw_samples import account_of, everything
from tests.formats.test_gw import graphs
from tests.formats.test_gw_damaged import WRONG, places
from tests.libraries import need


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "LEAST_NODES", 0)
    return tmp_path / "run.gw"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def assert_both_ways_give(graph, path):
    graph.save(path)
    members, indexed = members_of(path), gw.load(path)
    del members["index.json"]
    write(path.with_name("plain.gw"), members)
    check(indexed)
    assert account_of(indexed) == account_of(gw.load(path.with_name("plain.gw")))
    assert account_of(indexed) == account_of(graph)
    return indexed


@settings(suppress_health_check=list(HealthCheck), max_examples=30)
@given(graph=graphs())
def test_any_graph(path, graph):
    assert_both_ways_give(graph, path)


def test_every_field(path):
    assert_both_ways_give(everything(), path)


@pytest.mark.parametrize("max_bytes", [500, 1e6])
def test_a_loop_whose_nodes_share_forms(path, max_bytes):
    torch = need("torch")
    cell = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(inplace=True))

    def loop(x):
        for _ in range(6):
            a, b = cell(x).split([4, 4], -1)
            x = (a.detach() + b)[:, [0, 1, 3, 2]]
        return x

    graph = gw.trace(loop, torch.randn(3, 4), backward=torch.sum, max_bytes=max_bytes)
    loaded = assert_both_ways_give(graph, path)
    assert len(json.loads(members_of(path)["index.json"])["nodes"]) < len(graph) / 2
    assert [n.annotations is None for n in loaded] == [n.annotations is None for n in graph]
    for twin in (pickle.loads(pickle.dumps(loaded)), copy.deepcopy(loaded)):
        assert account_of(twin) == account_of(graph)


def test_a_rewritten_graph_json_wins(path):
    everything().save(path)
    members = members_of(path)
    document = json.loads(members["graph.json"])
    write(path, members | {"graph.json": json.dumps(document | {"name": "edited"})})
    assert gw.load(path).name == "edited"


def test_a_damaged_index_is_refused_or_gives_a_working_graph(path):
    everything().save(path)
    members, rng, refused = members_of(path), random.Random(0), 0
    index, numbers = json.loads(members["index.json"]), np.frombuffer(members["columns/0"], "<i8")

    def damages():
        for holder, key in rng.sample(list(places(index)), 300):
            right, holder[key] = holder[key], rng.choice(WRONG)
            yield {"index.json": json.dumps(index)}
            holder[key] = right
        for position in rng.sample(range(len(numbers)), 150):
            wrong = numbers.copy()
            wrong[position] = rng.choice([-2, -1, 0, 3, 2**40])
            yield {"columns/0": wrong.tobytes()}

    for damage in damages():
        write(path, members | damage)
        try:
            graph = read(path)
            account_of(graph)
        except gw.GraphWidgetError:
            refused += 1
        else:
            check(graph)
    assert refused > 200
