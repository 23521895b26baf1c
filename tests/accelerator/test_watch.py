"""What `watch` asks of an accelerator: its memory, and waits for it."""

import gc

import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.capture.pytorch.helpers import assert_close, mlp, nn, randn, seeded, torch
from tests.capture.pytorch.test_step_faults import (
    POISONS,
    by_hand,
    in_backward,
    plain,
    same_weights,
    with_closure,
)


def trainer(model, loop, bad=None, poison="loss and gradient"):
    step = loop(model)
    batches = [randn(6, model[0].in_features, seed=seed).to("gpu") for seed in range(12)]

    def loss(number):
        y = model(batches[number])
        return POISONS[poison](y) if number == bad else y.square().mean()

    def train(*numbers):
        for number in numbers:
            step(lambda number=number: loss(number))

    return train


def sgd(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)

    def step(loss):
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def sgd_in_backward(model):
    optimizers = {weight: torch.optim.SGD([weight], lr=0.1) for weight in model.parameters()}

    def update(weight):
        optimizers[weight].step()
        weight.grad = None

    for weight in model.parameters():
        weight.register_post_accumulate_grad_hook(update)
    return lambda loss: loss().backward()


@pytest.mark.parametrize(
    ("loop", "max_bytes", "bad"), [(sgd, 1 << 30, None), (sgd, 0, 1), (sgd_in_backward, 0, None)]
)
def test_a_model_of_128_mib_borrows_little_and_holds_nothing(loop, max_bytes, bad, usage):
    # One weight is larger than the bound.
    layers = seeded(lambda: [nn.Linear(4096, 6144), nn.Linear(6144, 1366)])
    model = nn.Sequential(*layers).to("gpu")
    train = trainer(model, loop, bad)
    _, plain_peak, _, _ = usage(lambda: train(2))
    before = model[0].weight.detach().cpu()

    def watched():
        with gw.watch(model, every=2, max_bytes=max_bytes) as view:
            train(0)
            after = model[0].weight.detach().cpu()
            if bad:
                train(bad)
        gc.collect()
        return view, after

    (view, after), peak, held, _ = usage(watched)
    assert peak - plain_peak <= 64
    assert held == 0
    if bad:
        assert view.steps == (0, 1)
    else:
        ratio = (after - before).double().norm() / before.double().norm()
        assert facts.UPDATE_RATIO.of(view.graph["0.weight"].output) == pytest.approx(ratio.item())


@pytest.mark.parametrize("loop", [plain, with_closure, by_hand, in_backward])
@pytest.mark.parametrize("poison", POISONS)
def test_the_check_of_a_step_waits_for_nothing_and_still_names_it(loop, poison, usage):
    model = mlp().to("gpu")
    train = trainer(model, loop, 7, poison)
    with gw.watch(model, every=10) as view:
        train(0, 1)
        _, _, held, waits = usage(lambda: train(*range(2, 10)))
        train(10)
    assert waits == 0
    assert held < 0.001
    assert view.steps == (0, 7, 10)
    assert "Step 7 was not recorded" in view.first_nonfinite.find_nonfinite().message
    assert all(node.output.stats is None for node in view.first_nonfinite)


def test_the_end_of_the_block_reads_the_checks():
    model = mlp().to("gpu")
    train = trainer(model, plain, 3)
    with gw.watch(model, every=10) as view:
        train(*range(5))
    assert view.steps == (0, 3)


@pytest.mark.parametrize("loop", [plain, by_hand, in_backward])
@pytest.mark.parametrize("poison", POISONS)
@pytest.mark.parametrize("bad", [2, 3])
def test_a_stop_comes_before_the_update(loop, poison, bad):
    model, twin = mlp().to("gpu"), mlp().to("gpu")
    train = trainer(model, loop, bad, poison)
    with (
        pytest.raises(gw.GraphWidgetError, match=f"Stopped at step {bad}\\.") as raised,
        gw.watch(model, every=2, stop_on_nonfinite=True),
    ):
        train(*range(6))
    trainer(twin, loop)(*range(bad))
    assert same_weights(model, twin)
    assert ("not recorded" in str(raised.value)) == (bad == 3)


def test_an_optimizer_on_autograds_thread():
    model, twin = mlp().to("gpu"), mlp()
    train = trainer(model, sgd_in_backward)
    with gw.watch(model, every=3) as view:
        train(*range(7))
    for seed in range(7):
        twin.zero_grad()
        twin(randn(6, 4, seed=seed)).square().mean().backward()
        if seed < 6:
            torch.optim.SGD(twin.parameters(), lr=0.1).step()
    assert view.steps == (0, 3, 6)
    for name, weight in twin.named_parameters():
        value = view.graph[name].output
        assert_close(value.data, weight)
        assert_close(value.grad, weight.grad)
        ratio = 0.1 * weight.grad.norm() / weight.norm()
        assert facts.UPDATE_RATIO.of(value) == pytest.approx(ratio.item(), rel=1e-3)


class Fused(torch.optim.SGD):
    """Like PyTorch's fused optimizers, it is called with a loss scaler's flag on the device."""

    def __init__(self, weights):
        super().__init__(weights, lr=0.1)

    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight.copy_(torch.where(self.found_inf > 0, weight, weight - 0.1 * weight.grad))


def test_steps_that_are_skipped_on_the_device_are_no_alarm_and_are_not_counted(usage):
    model = mlp().to("gpu")
    optimizer = Fused(model.parameters())
    inputs = [randn(6, 4, seed=seed).to("gpu") for seed in range(10)]

    def train(*numbers):
        for number in numbers:
            optimizer.zero_grad()
            model(inputs[number]).square().mean().backward()
            if number in (2, 3, 9):
                model[0].weight.grad.fill_(torch.inf)
            optimizer.found_inf = torch.full((), float(number in (2, 3, 8)), device="gpu")
            optimizer.step()

    with gw.watch(model, every=5) as view:
        train(0)
        assert usage(lambda: train(1, 2, 3, 4))[3] == 0
        train(5, 6, 7)
        assert_close(view.graph.inputs[0].data, randn(6, 4, seed=7))
        train(8, 9)
    assert view.steps == (0, 5, 6)
    assert "At step 6 " in view.first_nonfinite.find_nonfinite().message
