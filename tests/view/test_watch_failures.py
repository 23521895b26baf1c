"""A block without steps says why, and no failure of ours ends the loop."""

import copy
import io
import threading
import warnings

import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import installed, mlp, randn, torch


def train(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(steps):
        optimizer.zero_grad()
        model(randn(2, 4, seed=step)).square().mean().backward()
        optimizer.step()


def in_a_thread(model):
    thread = threading.Thread(target=train, args=(model,))
    thread.start()
    thread.join()


def always_overflowing(model):
    optimizer, scaler = torch.optim.SGD(model.parameters()), torch.amp.GradScaler("cpu")
    for _ in range(3):
        optimizer.zero_grad()
        scaler.scale((model(randn(2, 4)) * 0).sqrt().sum()).backward()
        scaler.step(optimizer)
        scaler.update()


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        (lambda model: train(copy.deepcopy(model)), r"never called.*\(SGD\) holds none"),
        (lambda model: None, "never called in the block.$"),
        (torch.no_grad()(lambda model: model(randn(2, 4))), "gradients off"),
        (lambda model: model(randn(2, 4)), "no backward pass"),
        (lambda model: model.requires_grad_(False), "no weight that requires"),
        (lambda model: model[0].forward(randn(2, 4)).sum().backward(), "forward method"),
        (in_a_thread, "another thread"),
        (always_overflowing, "scaler skipped every step"),
    ],
)
def test_a_block_without_a_step_ends_with_the_reason(block, reason):
    model = mlp()
    with pytest.warns(RuntimeWarning, match=reason) as caught, gw.watch(model) as view:
        block(model)
    warning = caught.pop(RuntimeWarning)
    assert view.graph.notes == [str(warning.message)]
    assert warning.filename == __file__
    assert view.steps == ()


PLACES = [
    *(
        f"capture.frameworks.torch.{place}"
        for place in (
            "training.samples.Sample.measure_updates",
            "training.samples.TorchRecorder.for_model",
            "training.samples.tensors_returned",
            "autograd.gradients.Gradients.take_from_leaves",
            "storage.Keeper.settle_weights",
            "storage.Keeper.keep",
            "recorder.TorchRecorder.finish",
            "training.finite_checks.FiniteChecks.add",
            "training.finite_checks.FiniteChecks.read",
            "training.step_checks.is_tensor",
        )
    ),
    "graph.Graph.find_nonfinite",
    "view.frame.encode_numbers",
    "view.history.History.add",
    "view.history.History.delta",
]


def fail(*_, **__):
    raise ZeroDivisionError("planted")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("stop", [False, True])
def test_a_failure_of_ours_is_a_warning(place, stop, monkeypatch):
    model, twin = mlp(), mlp()
    before = installed(model)
    with pytest.warns(match="planted") as caught, gw.watch(model, stop_on_nonfinite=stop):
        monkeypatch.setattr(f"graphwidget.{place}", fail)
        train(model, 8)
    train(twin, 8)
    assert all(map(torch.equal, model.parameters(), twin.parameters()))
    assert installed(model) == before
    assert (
        len({str(warning.message) for warning in caught if warning.category is RuntimeWarning}) <= 3
    )


def train_by_hand(model, steps):
    for step in range(steps):
        model(randn(2, 4, seed=step)).square().mean().backward()
        for weight in model.parameters():
            weight.data -= 0.1 * weight.grad


@pytest.mark.parametrize("name", ["for_model", "keep", "finish", "encode_numbers"])
@pytest.mark.parametrize("train", [train, train_by_hand])
def test_steps_after_a_failure_are_shown_under_their_numbers(name, train, monkeypatch, capsys):
    [place] = [place for place in PLACES if place.endswith(f".{name}")]
    model = mlp()
    with warnings.catch_warnings(), gw.watch(model, every=2) as view:
        warnings.simplefilter("error", RuntimeWarning)
        with monkeypatch.context() as patch:
            patch.setattr(f"graphwidget.{place}", fail)
            train(model, 2)
        train(model, 3)
    assert view.steps == (2, 4)
    assert "planted" in capsys.readouterr().err


def test_a_stop_does_not_depend_on_the_view(monkeypatch):
    model = mlp()
    with (
        pytest.warns(match="planted"),
        pytest.raises(gw.GraphWidgetError, match="Stopped at step 0"),
        gw.watch(model, stop_on_nonfinite=True),
    ):
        monkeypatch.setattr("graphwidget.view.frame.encode_numbers", fail)
        model(randn(2, 4) / 0 * 0).sum().backward()


def test_the_users_own_error_is_not_replaced_by_a_stop():
    model = mlp()
    with pytest.raises(ArithmeticError), gw.watch(model, stop_on_nonfinite=True) as view:
        model(randn(2, 4)).log().sum()
        raise ArithmeticError
    assert view.first_nonfinite.find_nonfinite().node.op == "log"


def test_the_model_can_be_copied_and_saved_meanwhile():
    model = mlp()
    with gw.watch(model), warnings.catch_warnings():
        train(model)
        warnings.simplefilter("error")
        torch.save(model, io.BytesIO())
        assert installed(copy.deepcopy(model)) == installed(mlp())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_gradient_penalty_through_abs_is_shown():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with gw.watch(model) as view:
        for step in range(3):
            x = randn(2, 4, seed=step, grad=True)
            [slope] = torch.autograd.grad(model(x).abs().sum(), x, create_graph=True)
            optimizer.zero_grad()
            slope.square().sum().backward()
            optimizer.step()
    assert view.steps == (0, 1, 2)
    assert (view.graph["0.weight"].output.grad == model[0].weight.grad.numpy()).all()
