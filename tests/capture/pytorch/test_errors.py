"""The op that raised."""

import traceback

import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import assert_equals, nn, ops, randn, torch


def mismatched():
    return nn.Sequential(nn.Linear(4, 3), nn.Sequential(nn.Linear(5, 2)))


def test_the_graph_ends_at_the_op_that_raised():
    model, x = mismatched(), randn(2, 4)
    with pytest.raises(RuntimeError), gw.record(model) as recorded:
        model(x)
    for graph in (recorded, gw.trace(model, x, errors="keep")):
        node = graph.error.node
        assert (node, node.op, node.cluster.path) == (graph.nodes[-1], "linear", "1.0")
        assert "2x3 and 5x2" in graph.error.message
        assert [value.shape for value in node.inputs] == [(2, 3), (2, 5), (2,)]
        assert (graph.outputs, node.output.shape) == ((node.output,), None)
        assert node.source.file == __file__
        assert_equals(node.inputs[0].data, model[0](x))


def test_plain_trace_raises_the_original_and_names_the_option():
    with pytest.raises(RuntimeError, match="2x3 and 5x2") as caught:
        gw.trace(mismatched(), randn(2, 4))
    assert 'errors="keep"' in "".join(traceback.format_exception(caught.value))


def test_a_caught_exception_is_no_failure():
    model = mismatched()

    def function(x):
        try:
            return model(x)
        except RuntimeError:
            return x.exp()

    graph = gw.trace(function, randn(2, 4))
    assert (graph.error, ops(graph), graph["exp"].cluster) == (None, ["linear", "exp"], None)


def test_an_exception_outside_any_op_is_placed_in_its_module():
    graph = gw.trace(nn.Sequential(nn.Tanh(), nn.BatchNorm2d(2)), randn(2), errors="keep")
    node = graph.error.node
    assert (node.op, node.cluster.path, node.inputs) == ("raise", "1", graph["tanh"].outputs)
    assert "expected 4D input" in graph.error.message


def test_a_failed_backward_pass():
    graph = gw.trace(lambda x: x.exp().add_(1).sum(), randn(2), backward=True, errors="keep")
    assert (graph.error.node.op, graph.error.node.inputs) == ("backward", graph["sum"].outputs)
    assert "inplace" in graph.error.message


@pytest.mark.parametrize("needs_values", [lambda h: h.sum().item(), lambda h: h[h > 0], bool])
def test_the_meta_device_gives_shapes_up_to_an_op_that_needs_values(needs_values):
    model, x = nn.Linear(4, 1, device="meta"), torch.empty(1, 4, device="meta")
    graph = gw.trace(lambda x: needs_values(model(x)), x, errors="keep")
    value = graph["linear"].output
    assert (value.shape, value.device, value.data, value.stats) == ((1, 1), "meta", None, None)
    assert "run the model on a real device" in graph.error.message
