"""NaN and Inf in steps that were not recorded, in skipped steps and in the optimizer's step."""

import contextlib

import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.capture.pytorch.helpers import assert_equals, installed, mlp, nn, randn, seeded, torch

POISONS = {
    "loss and gradient": lambda y: (y - 100).log().sqrt().mean(),
    "loss alone": lambda y: (y - 100).log().mean(),
    "gradient alone": lambda y: (y * 0).sqrt().mean(),
}
both_modes = pytest.mark.parametrize("stop", [False, True])


def loss_at(model, step, bad=(), poison="loss and gradient"):
    y = model(randn(6, 4, seed=step))
    return POISONS[poison](y) if step in bad else y.square().mean()


def plain(model):
    optimizer = torch.optim.Adam(model.parameters())

    def step(loss):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def with_closure(model):
    optimizer = torch.optim.Adam(model[2].parameters())

    def step(loss):
        optimizer.step(closure=lambda: (optimizer.zero_grad(), loss().backward()))

    return step


def accumulating(model):
    optimizer = torch.optim.Adam(model.parameters())

    def step(loss):
        for part in (loss, lambda: loss_at(model, 99), lambda: loss_at(model, 98)):
            (part() / 3).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def by_hand(model):
    def step(loss):
        loss().backward()
        for weight in model.parameters():
            weight.data -= 0.01 * weight.grad
            weight.grad = None

    return step


def in_backward(model):
    optimizers = {weight: torch.optim.Adam([weight]) for weight in model.parameters()}

    def update(weight):
        optimizers[weight].step()
        optimizers[weight].zero_grad()

    for weight in model.parameters():
        weight.register_post_accumulate_grad_hook(update)
    return lambda loss: loss().backward()


LOOPS = [plain, with_closure, accumulating, by_hand, in_backward]


def run(model, loop, steps, bad=(), poison="loss and gradient"):
    step = loop(model)
    for number in range(steps):
        step(lambda number=number: loss_at(model, number, bad, poison))


def stopping(stop, match):
    return pytest.raises(gw.GraphWidgetError, match=match) if stop else contextlib.nullcontext()


def same_weights(a, b):
    return all(map(torch.equal, a.parameters(), b.parameters()))


@pytest.mark.parametrize("loop", LOOPS)
@both_modes
def test_every_step_counts_and_training_is_unchanged(loop, stop):
    model, twin = mlp(), mlp()
    with gw.watch(model, every=3, stop_on_nonfinite=stop) as view:
        run(model, loop, 7)
    run(twin, loop, 6)
    value = view.graph["2.weight"].output
    ratio = (model[2].weight - twin[2].weight).norm() / twin[2].weight.norm()
    assert view.steps == (0, 3, 6)
    assert view.first_nonfinite is None
    assert_equals(value.data, twin[2].weight)
    assert facts.UPDATE_RATIO.of(value) == pytest.approx(ratio.item(), rel=1e-4)
    assert value.grad_stats.norm > 0


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("poison", POISONS)
@pytest.mark.parametrize(("every", "bad"), [(4, 6), (3, 3), (1, 0)])
def test_a_stop_comes_at_the_step_itself_before_its_update(loop, poison, every, bad):
    model, twin = mlp(), mlp()
    with (
        pytest.raises(gw.GraphWidgetError, match=f"Stopped at step {bad}\\.") as raised,
        gw.watch(model, every=every, stop_on_nonfinite=True) as view,
    ):
        run(model, loop, 10, [bad], poison)
    run(twin, loop, bad)
    finding = view.first_nonfinite.find_nonfinite()
    assert same_weights(model, twin)
    assert view.step == view.steps[-1] == bad
    assert finding.message in str(raised.value)
    if bad % every:
        assert "Step 6 was not recorded (every=4)" in finding.message
        assert "gw.record(model)" in finding.message
    else:
        assert finding.node.op == ("sqrt" if poison == "gradient alone" else "log")


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("poison", ["loss and gradient", "gradient alone"])
def test_an_unrecorded_step_is_named_and_later_steps_point_to_it(loop, poison):
    model = mlp()
    with gw.watch(model, every=5) as view:
        run(model, loop, 11, [7], poison)
    first, last = view.first_nonfinite.find_nonfinite(), view.graph.find_nonfinite()
    assert view.steps == (0, 5, 7, 10)
    assert view.step == 7
    assert "Step 7 was not recorded" in first.message
    assert "every=1" in first.message
    assert "other code" not in first.message
    assert first.node.name == "step 7"
    assert "Step 7 was not recorded" in last.message
    assert view.first_nonfinite["2.weight"].output.stats.nan == 0


def test_the_advice_for_an_unrecorded_step_finds_the_op():
    model = mlp()
    with pytest.raises(gw.GraphWidgetError), gw.watch(model, every=10, stop_on_nonfinite=True):
        run(model, plain, 20, [13])
    with gw.record(model) as graph:
        loss_at(model, 13, [13]).backward()
    assert graph.find_nonfinite().node.op == "log"


def test_a_weight_that_other_code_spoiled_is_not_laid_on_the_optimizer():
    model = mlp()
    step = plain(model)
    with gw.watch(model, every=10) as view:
        for number in range(5):
            if number == 3:
                model[2].bias.data[0] = torch.nan
            step(lambda: loss_at(model, 0))
    message = view.first_nonfinite.find_nonfinite().message
    assert view.step == 3
    assert "'2.bias' before this step's update" in message


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("after_backward", [None, "loss alone", "gradient alone"])
def test_a_skipped_step_and_the_next_are_both_shown(every, after_backward):
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with gw.watch(model, every=every) as view:
        for step in range(7):
            loss = loss_at(model, step, [3], after_backward or "loss alone")
            if step == 3 and not after_backward:
                continue
            optimizer.zero_grad()
            loss.backward()
            if step != 3:
                optimizer.step()
    assert view.steps == (tuple(range(7)) if every == 1 else (0, 3, 4, 6))
    assert view.step == 3
    assert_equals(view.first_nonfinite.inputs[0].data, randn(6, 4, seed=3))
    assert_equals(view.graph.inputs[0].data, randn(6, 4, seed=6))


def test_a_bad_micro_batch_is_shown_and_is_no_step_of_its_own():
    model = mlp()
    with gw.watch(model) as view:
        run(model, accumulating, 2, [1], "gradient alone")
    assert view.steps == (0, 1)
    assert view.first_nonfinite.find_nonfinite().node.op == "sqrt"


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("trained", [slice(None), slice(2, 3)], ids=["all", "last layer"])
@both_modes
def test_steps_that_a_scaler_skips_are_no_alarm(fused, every, trained, stop):
    model = mlp()
    optimizer = torch.optim.Adam(model[trained].parameters(), fused=fused)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**19, growth_interval=2)
    taken = []
    with gw.watch(model, every=every, stop_on_nonfinite=stop) as view:
        while sum(taken) < 8 or taken[-1]:
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.float16):
                y = model(randn(6, 4))
            scaler.scale(y.float().square().mean()).backward()
            scaler.step(optimizer)
            scale = scaler.get_scale()
            scaler.update()
            taken.append(scaler.get_scale() >= scale)
    assert not taken[0]
    assert view.steps == tuple(range(0, sum(taken), every))
    assert view.first_nonfinite is None


def half_precision_adam(start=0):
    """From step `start` on, some gradients are so small that their squares are 0 in float16."""
    model = seeded(lambda: nn.Sequential(nn.Linear(4, 2))).half()
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.0, 0.0))

    def step(number):
        optimizer.zero_grad()
        x = torch.ones(1, 4, dtype=torch.float16)
        x[0, 1] = 1e-4 if number >= start else 1
        model(x).sum().backward()
        optimizer.step()

    return model, step


@pytest.mark.parametrize(("every", "start"), [(1, 0), (1, 2), (4, 2)])
@both_modes
def test_watch_blames_the_optimizer_for_what_it_wrote(every, start, stop):
    model, step = half_precision_adam(start)
    with (
        stopping(stop, f"Stopped at step {start}.*Adam"),
        gw.watch(model, every=every, stop_on_nonfinite=stop) as view,
    ):
        for number in range(5):
            step(number)
    assert model[0].weight.isinf().any() or not stop
    assert view.step == start
    for graph in (view.first_nonfinite, view.graph):
        finding = graph.find_nonfinite()
        assert (finding.phase, finding.node.name) == ("update", "0.weight")
        assert f"(Adam) wrote NaN or Inf into '0.weight' at step {start}" in finding.message
        assert "eps=1e-08 is 0 in float16" in finding.message


@pytest.mark.parametrize("steps", [1, 3])
def test_record_blames_the_optimizer_for_what_it_wrote(steps, tmp_path):
    model, step = half_precision_adam()
    with gw.record(model) as graph:
        for number in range(steps):
            step(number)
    graph.save(tmp_path / "steps.gw")
    for finding in (graph.find_nonfinite(), gw.load(tmp_path / "steps.gw").find_nonfinite()):
        assert finding.phase == "update"
        assert "(Adam) wrote NaN or Inf into '0.weight'," in finding.message


def test_record_does_not_blame_the_optimizer_for_a_bad_gradient():
    model = mlp()
    with gw.record(model) as graph:
        run(model, plain, 2, [0], "gradient alone")
    assert graph.find_nonfinite().node.op == "sqrt"


def test_large_finite_numbers_and_a_learned_mask_are_no_alarm():
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.mask = nn.Parameter(torch.tensor([0.0, 0.0, -torch.inf]))
            self.large = nn.Parameter(torch.full((8,), 3e38))

        def forward(self, x):
            return (x + self.mask).softmax(-1)[0] + (self.large * 1e-38).sum()

    model = Masked()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with gw.watch(model, every=3, stop_on_nonfinite=True) as view:
        for _ in range(4):
            model(randn(3)).backward()
            optimizer.step()
    assert view.steps == (0, 3)


def test_the_second_of_two_optimizers_is_checked_under_its_own_step():
    model = mlp()
    optimizers = [torch.optim.SGD(model[i].parameters(), lr=0.1) for i in (0, 2)]
    with (
        pytest.raises(gw.GraphWidgetError, match="The loss of step 3 "),
        gw.watch(model, every=10, stop_on_nonfinite=True),
    ):
        for step in range(5):
            for optimizer, bad in zip(optimizers, ([], [3]), strict=True):
                model.zero_grad()
                loss_at(model, step, bad).backward()
                optimizer.step()


def test_a_gradient_that_is_spoiled_after_backward_is_caught():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    before = installed(model)
    with (
        pytest.raises(gw.GraphWidgetError, match=r"'2\.bias'.*between backward and the update"),
        gw.watch(model, stop_on_nonfinite=True),
    ):
        loss_at(model, 0).backward()
        model[2].bias.grad /= 0
        optimizer.step()
    assert installed(model) == before
    assert same_weights(model, mlp())


def test_a_compiled_step_is_checked_though_it_cannot_be_recorded():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    @torch.compile(backend="eager")
    def step(x):
        model(x).sum().backward()
        optimizer.step()

    with (
        pytest.raises(gw.GraphWidgetError, match=r"Step 2 could not be recorded.*gw\.record"),
        gw.watch(model, stop_on_nonfinite=True),
    ):
        for scale in (1, 1, torch.nan):
            step(randn(2, 4) * scale)
    assert all(weight.isfinite().all() for weight in model.parameters())
