import gzip
import io
import os
import pickle
import zipfile

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.formats import registry
from tests.formats.gw_samples import account_of, everything


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, pickle.dumps({}))
    return stream.getvalue()


@pytest.mark.parametrize("name", ["graph", "graph.onnx", "graph.json", "graph.DOT", "graph.gw"])
def test_content_decides_where_the_suffix_misleads(tmp_path, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / name).write_text("/* a */ // b\n\nDiGraph { a -> b }", encoding=encoding)
        assert [node.name for node in gw.load(tmp_path / name)] == ["a", "b"]
    everything().save(tmp_path / "run.gw")
    assert account_of(gw.load((tmp_path / "run.gw").replace(tmp_path / name))) == account_of(
        everything()
    )


@pytest.mark.parametrize("indent", ["", " "])
def test_a_long_text_is_recognized_wherever_its_head_ends(tmp_path, indent):
    (tmp_path / "graph").write_text(f"{indent}graph {{ {'é' * 40_000} }}", encoding="utf-8-sig")
    assert len(gw.load(tmp_path / "graph")) == 1


def test_each_sample_file_is_claimed_by_its_own_format_alone(sample_files):
    claimed = 0
    for path in sample_files.glob("*/*"):
        matching = [f for f in registry.FORMATS if f.matches and f.matches(path.read_bytes())]
        assert matching == [f for f in registry.formats_named_like(path.name) if f.read], path
        claimed += len(matching)
    assert claimed > 50


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        *((pickle.dumps({"a": 1}, protocol), "pickle") for protocol in (0, 1, 2, 5)),
        (zipped("model/data.pkl"), "pickle"),
        (zipped("model/archive_format"), "torch.export.load"),
        (zipped("x.npy"), "no .gw file"),
        (gzip.compress(b"digraph {}", mtime=0), "unpack"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (np.int64(2).tobytes() + b'{"a"', "safetensors"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
@pytest.mark.parametrize("name", ["model.pt", "model.onnx"])
def test_a_foreign_file_is_named_with_its_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(gw.GraphWidgetError, match=f"{name}.*{cause}"):
        gw.load(tmp_path / name)


def test_a_file_of_no_known_format_lists_the_formats(tmp_path):
    (tmp_path / "notes.md").write_text("Hello")
    with pytest.raises(gw.GraphWidgetError, match=r"notes\.md.*ONNX.*DOT"):
        gw.load(tmp_path / "notes.md")


def test_a_syntax_error_keeps_its_place(tmp_path):
    (tmp_path / "bad.dot").write_text("digraph {\n a -> }")
    with pytest.raises(gw.GraphWidgetError, match=r"bad\.dot.*line 2"):
        gw.load(tmp_path / "bad.dot")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing.gw", "missing.gw.*no such file"),
        (".", "a folder"),
        (os.devnull, "not a file"),
        ("unknown://x.gw", "no storage"),
        ("a\0b", "null"),
        (3, "path"),
    ],
)
def test_a_path_that_is_no_file(path, cause):
    with pytest.raises(gw.GraphWidgetError, match=cause):
        gw.load(path)


def test_options_reach_the_reader_and_unknown_ones_are_named(sample_files):
    dump = sample_files / "mlx" / "mlp_forward.dot"
    assert len(gw.load(dump, as_written=True)) > len(gw.load(dump))
    with pytest.raises(gw.GraphWidgetError, match=r"no option 'inputs'.*as_written"):
        gw.load(dump, inputs={})
