"""The MindIR reader against MindSpore's own schema and exports."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.formats.mindir import fields
from tests.capture.contract import ancestors
from tests.libraries import need

ms = need("mindspore")
schema = need("mindspore.train.mind_ir_pb2")
nn, ops = ms.nn, ms.ops


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.CellList([nn.Dense(4, 4), nn.Dense(4, 4)])
        self.norm = nn.LayerNorm([4], epsilon=1e-5)
        self.total = ms.Parameter(ms.Tensor(np.ones((3, 2), np.float32)), requires_grad=False)

    def construct(self, x, other):
        for layer in self.layers:
            x = layer(x)
        a, b = ops.split(self.norm(x), 2, axis=1)
        ops.assign_add(self.total, other)
        return ops.cat([b, a], 0).reshape(-1, 4), a * self.total


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        (fields.ModelField, schema.ModelProto),
        (fields.GraphField, schema.GraphProto),
        (fields.NodeField, schema.NodeProto),
        (fields.PrimitiveField, schema.PrimitiveProto),
        (fields.ValueInfoField, schema.ValueInfoProto),
        (fields.TensorField, schema.TensorProto),
        (fields.ExternalDataField, schema.TensorProto.ExternalDataProto),
        (fields.AttributeField, schema.AttributeProto),
    ],
)
def test_field_numbers_are_the_schemas(numbers, message):
    for field in numbers:
        assert message.DESCRIPTOR.fields_by_name[field.name.lower()].number == field


def test_type_numbers_are_the_schemas():
    for kind in fields.AttributeType:
        assert schema.AttributeProto.AttributeType.Value(kind.name) == kind
    spelled = {"FLOAT": "float32", "DOUBLE": "float64", "QINT4X2": "int4"}
    for number, dtype in fields.DTYPES.items():
        name = schema.TensorProto.DataType.Name(number)
        assert spelled.get(name, name.lower()) == dtype


@pytest.mark.parametrize("is_split", [False, True])
def test_an_export_has_the_models_weights_and_edges(tmp_path, monkeypatch, is_split):
    if is_split:
        monkeypatch.setattr("mindspore.train.serialization.TOTAL_SAVE", 0)
    model, ones = Net(), ms.Tensor(np.ones((3, 4), np.float32))
    ms.export(model, ones, ones[:, :2], file_name=str(tmp_path / "net"), file_format="MINDIR")
    (path,) = tmp_path.glob("*.mindir")
    graph = gw.load(path)
    for name, parameter in model.parameters_and_names():
        np.testing.assert_array_equal(graph[name].output.data, parameter.asnumpy())
    assert [value.shape for value in graph.outputs] == [(3, 4), (3, 2)]
    assert {"layers.0", "layers.1", "norm"} <= graph.clusters.keys()
    assert graph["Concat"].inputs == graph["Split"].outputs[::-1]
    assert "other" in ancestors(graph.outputs[1])
    if is_split:
        (tmp_path / "net_variables").rename(tmp_path / "elsewhere")
        bare = gw.load(path)
        assert (len(bare), bare["total"].output.data) == (len(graph), None)
        assert "is missing" in bare.notes[0]
