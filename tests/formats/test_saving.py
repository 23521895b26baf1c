import os
import threading

import pytest

import graphwidget as gw
from graphwidget import Graph
from graphwidget.formats import registry
from tests.formats.gw_samples import account_of, everything

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "FORMATS", list(registry.FORMATS))
    monkeypatch.setattr(registry, "STORAGES", {})


@pytest.fixture
def g():
    g = Graph()
    g.output(g.op("exp", g.input("x", [1.0]), data=[2.7]))
    return g


@pytest.mark.parametrize(
    ("name", "start"), [("a.GW", b"PK"), ("a.gv", b"digraph"), ("a.txt", b"Inputs: x [(1), ")]
)
def test_the_suffix_chooses_the_format(g, tmp_path, name, start):
    g.save(str(tmp_path / name))
    assert (tmp_path / name).read_bytes().startswith(start)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.onnx", r"\.gw.*\.html"), ("missing/a.gw", "folder does not exist"), ("d.gw", "a folder")],
)
def test_a_path_that_cannot_be_written(g, tmp_path, name, cause):
    (tmp_path / "d.gw").mkdir()
    with pytest.raises(gw.GraphWidgetError, match=f"{name}.*{cause}"):
        g.save(tmp_path / name)


def test_a_failed_save_leaves_the_old_file_whole(g, tmp_path):
    g.save(tmp_path / "a.gw")
    before = (tmp_path / "a.gw").read_bytes()
    endless = []
    endless.append(endless)
    g["exp"].attrs["endless"] = endless
    with pytest.raises(gw.GraphWidgetError, match="holds itself"):
        g.save(tmp_path / "a.gw")
    assert (tmp_path / "a.gw").read_bytes() == before
    assert os.listdir(tmp_path) == ["a.gw"]


def test_an_interrupted_save_leaves_the_old_file_whole(g, tmp_path):
    def write(graph, path):
        path.write_text("half")
        raise KeyboardInterrupt

    gw.register_format(".ops", write=write)
    (tmp_path / "a.ops").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        g.save(tmp_path / "a.ops")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix_only
def test_a_link_stays_a_link_and_a_mode_stays(g, tmp_path):
    (tmp_path / "real.gw").touch(0o600)
    (tmp_path / "link.gw").symlink_to("real.gw")
    g.save(tmp_path / "link.gw")
    assert (tmp_path / "link.gw").is_symlink()
    assert (tmp_path / "real.gw").stat().st_mode & 0o777 == 0o600
    assert len(gw.load(tmp_path / "real.gw")) == 2


@posix_only
def test_a_pipe_is_written_and_read(g, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.gw")
    writer = threading.Thread(target=g.save, args=(pipe,), daemon=True)
    writer.start()
    assert gw.load(pipe)["exp"].output.data == [2.7]
    writer.join()
    assert pipe.is_fifo()


def test_a_format_of_your_own(g, tmp_path):
    def write(graph, path, *, separator=" "):
        path.write_text(separator.join(["OPS", *(node.op for node in graph)]))

    def read(path):
        graph = Graph()
        for op in path.read_text().split()[1:]:
            graph.op(op)
        return graph

    gw.register_format(".ops", write=write, read=read, matches=lambda head: head[:3] == b"OPS")
    g.save(tmp_path / "a.ops", separator="\n")
    assert (tmp_path / "a.ops").read_text() == "OPS\ninput\nexp"
    assert gw.load((tmp_path / "a.ops").rename(tmp_path / "a.dot"))[1].op == "exp"


def test_a_storage_of_your_own():
    shelf = {}
    gw.register_storage("shelf", write=shelf.__setitem__, read=shelf.__getitem__)
    everything().save("shelf://runs/1.gw")
    assert list(shelf) == ["runs/1.gw"]
    assert account_of(gw.load("shelf://runs/1.gw")) == account_of(everything())
    with pytest.raises(gw.GraphWidgetError, match=r"runs/2\.gw.*KeyError"):
        gw.load("shelf://runs/2.gw")


@pytest.mark.parametrize(
    "call",
    [
        lambda: gw.register_format("ops", write=print),
        lambda: gw.register_format(".ops"),
        lambda: gw.register_format(".ops", read="reader"),
        lambda: gw.register_storage("shelf://", write=print),
    ],
)
def test_a_wrong_registration_changes_nothing(call):
    before = list(registry.FORMATS)
    with pytest.raises(gw.GraphWidgetError):
        call()
    assert (before, {}) == (registry.FORMATS, registry.STORAGES)
