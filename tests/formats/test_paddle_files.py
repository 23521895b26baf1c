import json
import shutil

import numpy as np
import pytest

import graphwidget as gw


@pytest.fixture
def program(sample_files, tmp_path):
    """A copy that may be changed, with its weights."""
    for name in ("mlp.json", "mlp.pdiparams"):
        shutil.copyfile(sample_files / "paddle" / name, tmp_path / name)
    return tmp_path / "mlp.json"


def outline(graph):
    return [(node.name, [v.name for v in node.inputs], node.output.shape) for node in graph.nodes]


def test_layers_shapes_and_weights(program):
    graph = gw.load(program)
    assert [n.op for n in graph if n.kind == "op"] == ["matmul", "add", "relu", "matmul", "add"]
    assert [c.class_name for c in graph.clusters.values()] == ["Linear", "ReLU", "Linear"]
    assert (graph.inputs[0].shape, graph.outputs[0].shape) == ((None, 4), (None, 2))
    last = graph.find(op="matmul")[1].inputs[1]
    tail = np.frombuffer(program.with_suffix(".pdiparams").read_bytes()[-64:], np.float32)
    np.testing.assert_array_equal(last.data, tail.reshape(8, 2))


def test_blocks_are_bodies_and_lists_are_unpacked(sample_files):
    graph = gw.load(sample_files / "paddle/if_while.json")
    then, _ = graph["if"].bodies
    assert [value.name for value in then.inputs] == ["x", "linear_0.w_0", "linear_0.b_0"]
    (body,) = graph["while"].bodies
    assert [value.producer.op for value in body.outputs] == ["less_than", "scale"]
    assert graph["less_than"].inputs[1].data == 10
    assert graph["concat"].inputs[:2] == graph["split_with_num"].outputs
    assert not {"combine", "split", "yield", "fetch", "full"} & {node.op for node in graph}


def test_without_weights_the_structure_opens(program):
    whole = gw.load(program)
    program.with_suffix(".pdiparams").unlink()
    graph = gw.load(program)
    assert outline(graph) == outline(whole)
    assert all(node.output.data is None for node in graph)
    assert "'mlp.pdiparams' is missing" in graph.notes[0]


def test_another_models_weights_are_refused(program, sample_files):
    shutil.copyfile(sample_files / "paddle/if_while.pdiparams", program.with_suffix(".pdiparams"))
    with pytest.raises(gw.GraphWidgetError, match=r"mlp\.pdiparams.*another model"):
        gw.load(program)


def test_weights_cut_anywhere_are_refused(program):
    weights = program.with_suffix(".pdiparams")
    whole = weights.read_bytes()
    for size in range(0, len(whole), 3):
        weights.write_bytes(whole[:size])
        with pytest.raises(gw.GraphWidgetError, match=r"mlp\.json.*mlp\.pdiparams.*truncated"):
            gw.load(program)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_as_editors_save_it(program, encoding):
    expected = outline(gw.load(program))
    text = json.dumps(json.loads(program.read_text()), indent=2).replace("\n", "\r\n")
    program.write_bytes(f"\r\n\r\n{text}\r\n".encode(encoding))
    assert outline(gw.load(program)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"cells": []}', "not a program"),
        ('{"base_code": 1, "program": []}', "damaged"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["foreign", "hollow", "deep"],
)
def test_other_json_is_refused(program, text, cause):
    program.write_text(text)
    with pytest.raises(gw.GraphWidgetError, match=rf"mlp\.json.*{cause}"):
        gw.load(program)
