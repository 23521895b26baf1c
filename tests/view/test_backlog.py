"""A large graph's numbers follow its first picture."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.view import frame, transport
from graphwidget.view.frame import Frame


def chain():
    g = gw.Graph()
    x = g.input("x", [1.0, 2.0])
    for i in range(200):
        x = g.op("log", x, data=[np.nan if i >= 150 else i, 1.0], grad=[i, 0.0], name=f"n{i}")
    g.output(x)
    return g


@pytest.fixture
def view(monkeypatch):
    monkeypatch.setattr(frame, "SUMMARIZED_AT_ONCE", 100)
    monkeypatch.setattr(transport, "SUMMARIZE_SECONDS", 0)
    view = gw.GraphView(chain())
    yield view
    view.close()


def test_nothing_is_read_for_the_first_picture(view, header_of):
    header = header_of(view._numbers)
    assert (header["progress"], header["summaries"]["count"]) == (0, 3)
    assert header["summaries"]["presence"] == "10" + "11" * 200
    assert "not checked yet" in repr(view)
    assert "stats" not in vars(view.graph["n150"].output.tensor)


def test_what_is_on_show_comes_first_and_the_end_is_as_if_sent_at_once(
    view, header_of, monkeypatch
):
    view.selected = view.graph["n180"].id
    view.comm.ask(type="summarize")
    header = header_of(view._numbers)
    assert 0 < header["progress"] < 0.5
    assert header["summaries"]["count"] == 3 + 4
    for _ in range(4):
        assert header_of(view._numbers)["pending"]
        view.comm.ask(type="summarize")
    assert header_of(view._numbers)["finding"]["nodeId"] == view.graph["n150"].id
    assert "n150" in repr(view)

    monkeypatch.setattr(frame, "SUMMARIZED_AT_ONCE", 1000)
    whole = Frame(view.graph)
    whole.summarize(1)
    assert view._numbers == whole.numbers


def test_inspecting_one_value_reads_no_other(view):
    assert view._frame.mask(view._frame.values.index(view.graph["n100"].output), "value") is None
    assert not any("stats" in vars(view.graph[name].output.tensor) for name in ("n99", "n101"))


def test_an_exported_page_has_everything(view, header_of, tmp_path):
    view.save_html(tmp_path / "page.html")
    header = header_of(view._frame.numbers)
    assert (header["pending"], header["summaries"]["count"]) == (0, 401)
    view.comm.ask(type="summarize")
    assert not header_of(view._numbers)["pending"]
