"""The reader of saved programs, on what Paddle writes now."""

import numpy as np

import graphwidget as gw
from tests.capture.contract import ancestors
from tests.libraries import need

paddle = need("paddle")
nn = paddle.nn


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.lstm = nn.Embedding(9, 4), nn.BatchNorm1D(3), nn.LSTM(4, 4)
        # Weights are stored by name, so the tenth layer's come before the second's.
        self.stack = nn.Sequential(*(nn.Linear(4, 4) for _ in range(12)))
        self.encoder = nn.TransformerEncoderLayer(4, 2, 8)
        self.register_buffer("shift", paddle.arange(4))

    def forward(self, ids):
        x, _ = self.lstm(self.norm(self.embed(ids)))
        x = self.encoder(self.stack(x)) + self.shift.astype("float32")
        x[:, 0] = 2.5
        return paddle.where(x > 0, x, paddle.full([1], float("-inf"))), x.clip(max=6).sum()


def test_weights_edges_and_shapes_are_the_models(tmp_path):
    model = Net()
    model.eval()
    spec = paddle.static.InputSpec([None, 3], "int64", "ids")
    paddle.jit.save(model, str(tmp_path / "net"), [spec])
    graph = gw.load(tmp_path / "net.json")
    assert [value.shape for value in graph.outputs] == [(None, 3, 4), ()]
    reached = ancestors(graph.outputs[0])
    assert "ids" in reached
    for tensor in model.state_dict().values():
        assert tensor.name in reached
        np.testing.assert_array_equal(graph[tensor.name].output.data, tensor.numpy())
    assert any(node.output.data == -np.inf for node in graph if node.output.shape == (1,))
    assert "TransformerEncoderLayer" in {cluster.class_name for cluster in graph.clusters.values()}
