import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import graphwidget as gw
from graphwidget import Graph
from graphwidget.formats.gw.archive import HELD_BYTES
from tests.formats.gw_samples import account_of, everything

FORMAT_1 = Path(__file__).with_name("format1.gw")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.gw"


def reloaded(g, path):
    g.save(path)
    return gw.load(path)


def big(fill):
    g = Graph()
    g.output(g.op("f", g.input("x", np.full(HELD_BYTES // 4, fill)), data=1.0))
    return g


def test_every_field_survives(path):
    g = everything()
    loaded = reloaded(g, path)
    assert account_of(loaded) == account_of(g)
    assert loaded.input("next").producer.id == g.input("next").producer.id
    with pytest.raises(gw.GraphWidgetError, match="was deleted"):
        loaded[1]
    with pytest.raises(gw.GraphWidgetError, match="holds str"):
        loaded["add_"].attrs["label"] = 3


def test_the_committed_file_of_format_1_opens_whole():
    assert account_of(gw.load(FORMAT_1)) == account_of(everything())


def test_a_subgraph_of_all_nodes_has_every_field_too():
    g = everything()
    copy = g.subgraph(g.nodes)
    del copy.editor.outputs[len(g.outputs) :]
    # A copy lists readers and members by id.
    for graph in (g, copy):
        for node in graph:
            graph.editor.reorder(node.output, sorted(node.output.readers, key=lambda n: n.id))
        for cluster in graph.clusters.values():
            graph.editor.reorder(cluster, sorted(cluster.members, key=lambda n: n.id))
    assert account_of(copy) == account_of(g)


def test_equal_graphs_make_equal_files(path, tmp_path):
    reloaded(everything(), path).save(tmp_path / "again.gw")
    assert path.read_bytes() == (tmp_path / "again.gw").read_bytes()


arrays = hnp.arrays(
    hnp.scalar_dtypes() | hnp.unicode_string_dtypes() | hnp.byte_string_dtypes(),
    hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5),
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.complex_numbers(),
    st.text(),
    st.binary(),
)
literals = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@st.composite
def graphs(draw):
    names = st.text(min_size=1, max_size=4)
    g = Graph(draw(st.text()))
    values = [g.input(draw(names), draw(arrays))]
    for _ in range(draw(st.integers(0, 5))):
        data = draw(st.none() | arrays)
        with g.cluster(draw(names)):
            value = g.op(
                draw(names),
                *draw(st.lists(st.sampled_from(values), max_size=3)),
                data=None if data is None else data.T,
                grad=data.T if data is not None and draw(st.booleans()) else None,
                attrs=draw(st.dictionaries(st.text(), literals, max_size=2)),
            )
        (g.delete if draw(st.booleans()) else values.append)(value)
    g.output(*draw(st.lists(st.sampled_from(values), max_size=2)))
    return g


@settings(suppress_health_check=list(HealthCheck))
@given(graphs())
def test_any_graph_survives(path, g):
    assert account_of(reloaded(g, path)) == account_of(g)


def test_files_of_other_programs_survive(path, sample_files):
    for name in ("graphviz/structs.gv", "graphviz/clust4.gv", "gorgonia/gae_simple_graph.dot"):
        g = gw.load(sample_files / name)
        assert account_of(reloaded(g, path)) == account_of(g)


def test_an_object_of_another_type_is_kept_as_its_repr(path):
    g = Graph()
    g.input("x", attrs={"where": Path("a")})
    assert reloaded(g, path)["x"].attrs["where"] == repr(Path("a"))


def test_repetitive_text_is_not_taken_for_a_bomb(path):
    g = Graph()
    g.input("x", attrs={"text": "a" * 20_000_000})
    assert len(reloaded(g, path)["x"].attrs["text"]) == 20_000_000


def test_elements_are_read_only_when_asked_for(path):
    big(2.0).save(path)
    tracemalloc.start()
    try:
        x = gw.load(path)["x"].output
        assert (x.stats.mean, x.tensor.preview[0], x.tensor.deferred) == (2.0, 2.0, False)
        assert tracemalloc.get_traced_memory()[1] < HELD_BYTES // 2
    finally:
        tracemalloc.stop()
    assert (x.data == 2).all()


def test_a_loaded_graph_outlives_its_file(path):
    first = reloaded(big(1.0), path)
    second = reloaded(big(2.0), path)
    third = reloaded(second, path)
    path.unlink()
    assert [g["x"].output.data[-1] for g in (first, second, third)] == [1, 2, 2]


def test_a_file_overwritten_in_place_never_gives_the_new_numbers(path, tmp_path):
    small, large = reloaded(everything(), path), reloaded(big(1.0), path)
    big(2.0).save(tmp_path / "other.gw")
    path.write_bytes((tmp_path / "other.gw").read_bytes())
    assert account_of(small) == account_of(everything())
    with pytest.raises(gw.GraphWidgetError, match=r"run\.gw.*written to since"):
        large["x"].output.data  # noqa: B018


def test_a_file_that_was_zipped_anew_opens(path):
    with zipfile.ZipFile(FORMAT_1) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, data.decode().encode("utf-16") if name == "graph.json" else data)
    assert account_of(gw.load(path)) == account_of(everything())


def test_opening_imports_no_framework():
    script = (
        f"import sys, graphwidget; g = graphwidget.load({str(FORMAT_1)!r}); g['x'].output.data;"
        "assert not {'torch', 'jax', 'onnx', 'pydot', 'ml_dtypes', 'anywidget'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(gw.__file__).parents[1])
