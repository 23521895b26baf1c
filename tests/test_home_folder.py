"""What the user shares does not name their home folder."""

import base64
import contextlib
import gzip
import html
import re
import runpy
import zipfile

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.home_folder import without_home

MODEL = """
import numpy as np

def model(x):
    y = np.log(x - float(x.sum()))
    raise ValueError(f"see {__file__}")
"""


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """It quotes its file in sources, in a note, in the error and in the blame for a NaN."""
    home = tmp_path / "carol"
    home.mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    (home / "model.py").write_text(MODEL)
    with np.errstate(all="ignore"):
        graph = gw.trace(runpy.run_path(str(home / "model.py"))["model"], np.ones(3), errors="keep")
    assert graph.notes
    assert graph.find_nonfinite()
    return graph


def unpacked(page):
    """The page's text, with that of every packet in it."""
    packets = re.findall(r'"(H4sI[\w+/=]+)"', page)
    return page + "".join(gzip.decompress(base64.b64decode(p)).decode("latin-1") for p in packets)


def test_pages_and_snapshots(graph, tmp_path):
    graph.save(tmp_path / "graph.html")
    with contextlib.closing(gw.GraphView(graph)) as view:
        snapshot = html.unescape(view.snapshot()._repr_html_())
    for page in ((tmp_path / "graph.html").read_text(encoding="utf-8"), snapshot):
        text = unpacked(page)
        assert text.count("~/model.py") >= 4
        assert "carol" not in text


def test_files(graph, tmp_path):
    graph.save(tmp_path / "graph.gw")
    with zipfile.ZipFile(tmp_path / "graph.gw") as archive:
        assert b"carol" not in archive.read("graph.json")
    assert gw.load(tmp_path / "graph.gw")["log"].source.file == "~/model.py"
    assert graph["log"].source.file == str(tmp_path / "carol" / "model.py")
    for name, options in (("graph.txt", {}), ("graph.dot", {"details": True})):
        graph.save(tmp_path / name, **options)
        assert "carol" not in (tmp_path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("home", "text", "expected"),
    [
        ("/home/al", "At /home/al/m.py:3, in '/home/al'.", "At ~/m.py:3, in '~'."),
        ("/home/al/", "/home/al/m.py", "~/m.py"),
        ("/home/al", "/home/alice/m.py /home/al.b/m.py /mnt/home/al/m.py", None),
        ("/", "/usr/lib/m.py", None),
        (r"C:\Users\Al", r"c:\users\al\m.py C:/Users/Al/m.py", r"~\m.py ~/m.py"),
        (r"C:\Users\Al", repr(r"C:\Users\Al\m.py"), repr(r"~\m.py")),
    ],
)
def test_only_the_home_folder_is_replaced(monkeypatch, home, text, expected):
    monkeypatch.setattr("os.path.expanduser", lambda _: home)
    assert without_home(text) == (expected or text)
