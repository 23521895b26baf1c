import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")


def train(model, steps, poison_at=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(steps):
        x = torch.full((2, 3), float("nan") if step == poison_at else step / 10)
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()


def test_sampled_steps_reach_the_view():
    model = torch.nn.Linear(3, 1)
    with gw.watch(model, every=4) as view:
        train(model, 10)
    assert view.steps == (0, 4, 8)
    assert view.graph.inputs[0].data[0, 0] == pytest.approx(0.8)
    assert len(view._history["steps"]) == len(view.steps)


def test_the_loop_stops_at_the_first_nan_on_request():
    model = torch.nn.Linear(3, 1)
    with (
        pytest.raises(gw.GraphWidgetError, match="Stopped at step 3"),
        gw.watch(model, stop_on_nonfinite=True) as view,
    ):
        train(model, 10, poison_at=3)
    assert view.first_nonfinite.find_nonfinite().node.kind == "input"
    assert view.steps == (0, 1, 2, 3)
    assert model.weight.isfinite().all()


def test_a_closed_view_does_not_disturb_the_loop():
    model = torch.nn.Linear(3, 1)
    with gw.watch(model) as view:
        view.close()
        train(model, 3)
    assert view.steps == ()


@pytest.mark.parametrize(
    ("options", "cause"), [({"every": 0}, "every"), ({"history": 1}, "history"), ({}, "push")]
)
def test_wrong_arguments_name_their_cause(options, cause):
    model = torch.nn.Linear(3, 1) if options else abs
    with pytest.raises(gw.GraphWidgetError, match=cause), gw.watch(model, **options):
        pass
