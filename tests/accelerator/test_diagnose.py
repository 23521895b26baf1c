"""`diagnose` on a device that reports its errors late."""

import torch

import graphwidget as gw


def test_a_bad_id_is_found_at_its_op_though_a_later_one_raised():
    layers = [torch.nn.Linear(4, 4) for _ in range(4)]
    model = torch.nn.Sequential(torch.nn.Embedding(10, 4), *layers).to("gpu")
    graph = gw.trace(model, torch.tensor([[1, 2], [12, 3]]).to("gpu"), errors="keep")
    [finding] = graph.diagnose()
    assert (finding.rule, finding.severity, finding.node.op) == (
        "index-range",
        "error",
        "embedding",
    )
    assert "12 at position [1, 0]" in finding.message


def test_a_tensor_left_on_the_host():
    layer = torch.nn.Linear(4, 4).to("gpu")
    graph = gw.trace(
        lambda x: layer(x) + torch.ones(4).exp(), torch.ones(2, 4).to("gpu"), errors="keep"
    )
    [finding] = graph.diagnose()
    assert (finding.rule, finding.node.op) == ("mismatch", "ones")
