import contextlib
import json
import random
import struct
import tracemalloc
import zipfile
from pathlib import Path

import pytest

import graphwidget as gw
from graphwidget.formats.gw.reader import read
from graphwidget.formats.mlx_style import listing_of
from tests.formats.gw_samples import account_of, everything

FORMAT_1 = Path(__file__).with_name("format1.gw")
WRONG = [None, True, -1, 0, 7, 2**62, 10**30, 0.5, "", "then", "|O", "<U9", [], [[0]], [0, 0], {}]
WRONG += [{"float": "x"}, {"dict": [1]}, {"array": {}}, {"set": [[]]}, {"dtype": "(,"}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.gw"


def members():
    with zipfile.ZipFile(FORMAT_1) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, document):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members() | {"graph.json": json.dumps(document)}).items():
            archive.writestr(name, data)


def places(document):
    pending = [document]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])


def test_any_wrong_field_is_refused_or_gives_a_working_graph(path):
    """Through the reader itself, as `load` would turn any exception into its own."""
    document = json.loads(members()["graph.json"])
    rng = random.Random(0)
    refused = 0
    for holder, key in list(places(document)):
        right = holder[key]
        for holder[key] in rng.sample(WRONG, 2):
            write(path, document)
            try:
                g = read(path)
            except gw.GraphWidgetError:
                refused += 1
                continue
            account_of(g)
            listing_of(g)
            g.find_nonfinite()
        holder[key] = right
    assert refused > 500


def test_a_cut_or_scrambled_file_is_refused_or_unharmed(path):
    whole, expected = FORMAT_1.read_bytes(), account_of(everything())
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(gw.GraphWidgetError, match=r"bad\.gw"):
            gw.load(path)
    rng = random.Random(0)
    for position in range(0, len(whole), 3):
        scrambled = bytearray(whole)
        scrambled[position] ^= rng.randrange(1, 256)
        path.write_bytes(scrambled)
        with contextlib.suppress(gw.GraphWidgetError):
            assert account_of(read(path)) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 2}, "format 2.*Upgrade"), ({"format": "other"}, "another program")],
)
def test_another_format_is_named(path, change, cause):
    write(path, json.loads(members()["graph.json"]) | change)
    with pytest.raises(gw.GraphWidgetError, match=cause):
        gw.load(path)


@pytest.mark.parametrize(
    "limit", ["file_bytes", "text_bytes", "unpacked_bytes", "nesting", "nodes", "edges"]
)
def test_limits_are_adjustable(monkeypatch, limit):
    monkeypatch.setattr(gw.limits, limit, 1)
    with pytest.raises(gw.GraphWidgetError, match=f"limits.{limit}"):
        gw.load(FORMAT_1)


def test_deep_json_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("graph.json", "[" * 200_000)
    with pytest.raises(gw.GraphWidgetError, match="no valid JSON"):
        gw.load(path)


@pytest.mark.parametrize(
    ("member", "method", "declared"),
    [
        ("graph.json", zipfile.ZIP_DEFLATED, None),
        ("arrays/0", zipfile.ZIP_DEFLATED, None),
        ("graph.json", zipfile.ZIP_DEFLATED, 100),
        ("graph.json", zipfile.ZIP_BZIP2, 100),
    ],
)
def test_a_zip_bomb_is_refused_in_little_memory(path, member, method, declared):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in members().items():
            if name != member:
                archive.writestr(name, data)
        archive.writestr(member, b" " * (48 << 20))
    if declared:
        data = bytearray(path.read_bytes())
        struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, declared)
        path.write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(gw.GraphWidgetError, match=r"bad\.gw"):
            gw.load(path)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()
