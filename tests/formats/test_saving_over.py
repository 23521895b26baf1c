"""Saving where Windows would deny it, and what a failed save says."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.formats.gw import archive


def open_files():
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return set(links)


@pytest.fixture
def windows(monkeypatch):
    """Denies replacing a file that this process has open. Every file counts as large."""
    if not Path("/proc/self/fd").is_dir():
        pytest.skip("open files are listed through /proc")
    replace = os.replace

    def denying(source, target):
        if os.path.realpath(target) in open_files():
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", denying)
    monkeypatch.setattr(archive, "HELD_BYTES", 0)


def filled_with(number):
    g = gw.Graph()
    g.output(g.input("x", np.full(300_000, number, "float32")))
    return g


def test_loaded_graphs_keep_their_numbers_when_their_file_is_saved_over(windows, tmp_path):
    path, other = tmp_path / "run.gw", tmp_path / "other.gw"
    filled_with(1).save(path)
    filled_with(3).save(other)
    first, second, bystander = gw.load(path), gw.load(path), gw.load(other)
    filled_with(2).save(path)
    assert str(other) in open_files()
    for graph, number in ((first, 1), (second, 1), (gw.load(path), 2), (bystander, 3)):
        assert (graph.outputs[0].data == number).all()


def test_a_loaded_graph_is_saved_over_its_own_file_again_and_again(windows, tmp_path):
    path = tmp_path / "run.gw"
    filled_with(1).save(path)
    for count in (2, 3):
        g = gw.load(path)
        g.op("neg", g.outputs[0])
        g.save(path)
        assert len(gw.load(path)) == count
    assert (gw.load(path).outputs[0].data == 1).all()
    assert os.listdir(tmp_path) == ["run.gw"]


def test_a_file_that_something_else_holds_open_stays_whole(windows, tmp_path):
    path = tmp_path / "run.gw"
    filled_with(1).save(path)
    with path.open("rb"), pytest.raises(gw.GraphWidgetError, match=r"run\.gw.*denied"):
        filled_with(2).save(path)
    assert (gw.load(path).outputs[0].data == 1).all()
    assert os.listdir(tmp_path) == ["run.gw"]


@pytest.mark.parametrize("suffix", [".html", ".gw", ".dot", ".txt"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_failed_write_names_the_file_that_was_asked_for(tmp_path, suffix, stored):
    resource = pytest.importorskip("resource")
    gw.register_storage("full", write=print)
    path = f"full://run{suffix}" if stored else str(tmp_path / f"run{suffix}")
    g, before = filled_with(1), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, before[1]))
    try:
        with pytest.raises(gw.GraphWidgetError) as error:
            g.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert str(error.value) == f"Cannot write {path!r}: {os.strerror(errno.EFBIG)}."
    assert not os.listdir(tmp_path)
