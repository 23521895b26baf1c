"""Updates of weights inside a recording: they make no nodes, and later ops read what they wrote."""

import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import assert_close, assert_equals, mlp, ops, randn, torch

pytestmark = pytest.mark.usefixtures("keeping")


def through_data(weight, _):
    weight.data.add_(weight.grad, alpha=-0.1)


def by_assignment(weight, _):
    weight.data -= 0.1 * weight.grad.data


def with_decay(weight, _):
    weight -= 0.1 * (weight.grad + 0.01 * weight)


def with_momentum(weight, velocity):
    velocity.mul_(0.9).add_(weight.grad)
    weight.mul_(0.99).sub_(0.1 * velocity)


def clamped(weight, _):
    weight.detach().clamp_(-0.1, 0.1)


@pytest.mark.parametrize(
    "update", [through_data, by_assignment, with_decay, with_momentum, clamped]
)
def test_an_update_by_hand_makes_no_node_and_the_next_step_has_its_weights(update):
    model, x, ran = mlp(), randn(2, 4), []
    velocities = [torch.zeros_like(weight) for weight in model.parameters()]
    with gw.record(model) as graph:
        for _ in range(2):
            model.zero_grad()
            model(x).sum().backward()
            ran.append((model[0].weight.tolist(), model[0].weight.grad.tolist()))
            with torch.no_grad():
                for pair in zip(model.parameters(), velocities, strict=True):
                    update(*pair)
    assert ops(graph) == ["linear", "tanh", "linear", "sum"] * 2
    assert len(graph.inputs) == 1
    weights = [node.inputs[1] for node in graph.find(op="linear")[::2]]
    assert [(value.data.tolist(), value.grad.tolist()) for value in weights] == ran


@pytest.mark.parametrize("update", [through_data, with_decay])
def test_a_plain_tensor_as_a_weight_has_each_steps_own_gradient(update):
    x, weight = randn(3, 4), randn(4, 2, grad=True)
    with gw.record() as graph:
        for _ in range(2):
            (x @ weight).square().sum().backward()
            with torch.no_grad():
                update(weight, None)
                weight.grad.zero_()
    first, second = (node.inputs[1] for node in graph.find(op="matmul"))
    assert_equals(first.data, randn(4, 2))
    assert (first.data != second.data).all()
    for value in (first, second):
        assert_close(value.grad, 2 * x.T @ (x @ torch.tensor(value.data)))


def test_a_gradient_that_goes_back_into_the_computation_has_edges():
    model, x = mlp(), randn(2, 4, grad=True)
    with gw.record(model) as graph:
        model(x).sum().backward()
        first = x.grad.clone()
        model(x + 0.1 * x.grad.sign()).sum().backward()
    assert [value.producer.op for value in graph["sign"].inputs[0].producer.inputs] == [
        "sum",
        "input",
    ]
    assert_equals(graph["sign"].inputs[0].data, first)
    assert len(graph.inputs) == 1


def test_a_scaler_and_an_average_are_left_out_but_a_metric_stays():
    model, average, x = mlp(), mlp(), randn(2, 4)
    optimizer, scaler = torch.optim.SGD(model.parameters()), torch.amp.GradScaler("cpu")
    with gw.record(model) as graph:
        y = model(x)
        scaler.scale(y.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
            mean.data.lerp_(weight.data, 0.1)
        y.argmax()
    assert ops(graph)[-2:] == ["mul", "argmax"]
    assert [node.name for node in graph if node.kind == "parameter"] == list(model.state_dict())
