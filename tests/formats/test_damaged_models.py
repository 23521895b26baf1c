"""Every model reader, on files that are cut, scrambled or beyond the limits."""

import random
import shutil
import subprocess
import sys

import pytest

import graphwidget as gw
from tests.libraries import need

SCHEMAS = {".onnx": "onnx", ".tflite": "tflite", ".circle": "circle_schema"}
SUFFIXES = (*SCHEMAS, ".json", ".mindir")


@pytest.fixture(params=SUFFIXES)
def samples(request, sample_files, tmp_path):
    """Writable copies of every sample of one format."""
    if request.param in SCHEMAS:
        need(SCHEMAS[request.param])
    for weights in sample_files.glob("paddle/*.pdiparams"):
        shutil.copyfile(weights, tmp_path / weights.name)
    found = sorted(sample_files.glob(f"*/*{request.param}"))
    assert found
    return [shutil.copyfile(path, tmp_path / path.name) for path in found]


def refusal(path):
    """The error from opening the file and reading all its numbers, if there is one."""
    try:
        for node in gw.load(path):
            # A scrambled size may be a valid, huge constant.
            _ = node.output.tensor.preview
    except gw.GraphWidgetError as error:
        assert path.name in str(error)
        # The reader knew the cause: `load` did not have to catch a stray exception.
        assert ", or no " not in str(error)
        return error
    return None


def test_truncated_files_are_refused(samples):
    for path in samples:
        whole = path.read_bytes()
        # The last bytes may be padding, or a field that says nothing of the graph.
        for size in random.Random(0).sample(range(1, len(whole) - 16), 25):
            path.write_bytes(whole[:size])
            assert refusal(path), f"{path.name} opened with {size} of {len(whole)} bytes"


def test_scrambled_files_open_or_are_refused(samples):
    rng, refused = random.Random(0), 0
    for path in samples:
        whole = path.read_bytes()
        alphabet = b'0123456789-"[]{},' if path.suffix == ".json" else bytes(range(256))
        # Each ONNX model that opens starts a process for shape inference.
        for _ in range(12 if path.suffix == ".onnx" else 60):
            data = bytearray(whole)
            for _ in range(rng.choice([1, 3, 20])):
                data[rng.randrange(len(data))] = rng.choice(alphabet)
            path.write_bytes(data)
            refused += refusal(path) is not None
    assert refused


def test_content_decides_over_the_suffix(samples):
    expected = len(gw.load(samples[0]))
    misleading = ".mindir" if samples[0].suffix == ".onnx" else ".onnx"
    assert len(gw.load(samples[0].rename(samples[0].with_suffix(misleading)))) == expected


@pytest.mark.parametrize("limit", ["nodes", "edges", "unpacked_bytes"])
def test_limits_hold(samples, monkeypatch, limit):
    monkeypatch.setattr(gw.limits, limit, 2)
    largest = max(samples, key=lambda path: "mlp" in path.name)
    with pytest.raises(gw.GraphWidgetError, match=rf"graphwidget\.limits\.{limit}"):
        gw.load(largest)


def test_nesting_is_limited(sample_files, monkeypatch):
    monkeypatch.setattr(gw.limits, "nesting", 1)
    with pytest.raises(gw.GraphWidgetError, match=r"graphwidget\.limits\.nesting"):
        gw.load(sample_files / "mindspore/if_while.mindir")


def test_only_a_schema_is_needed_and_a_missing_one_is_named(samples):
    script = """
import sys
sys.modules.update(dict.fromkeys(["onnx", "tflite", "circle_schema", "paddle", "mindspore"]))
import graphwidget as gw
try:
    print(gw.load(sys.argv[1]))
except gw.GraphWidgetError as error:
    print(error)
"""
    command = [sys.executable, "-c", script, samples[0]]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    suffix = samples[0].suffix
    assert (f"[{suffix[1:]}]" if suffix in SCHEMAS else "<Graph") in said
