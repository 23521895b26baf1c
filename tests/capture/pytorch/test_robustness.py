"""Interrupts, other threads and the recorder's own failures leave the user's work whole."""

import itertools
import linecache
import re
import sys
import threading

import pytest

import graphwidget as gw
from graphwidget.capture.core import locking, patching
from tests.capture.pytorch.helpers import installed, mlp, nn, randn, seeded, torch

CLEANING_UP = tuple(
    f"{name}.py" for name in ("rollback", "recorder", "locking", "patching", "interception")
)
NATIVE_GUARD = re.compile(r"with (unobserved\(\)|_lock):")


def noisy():
    return seeded(lambda: nn.Sequential(nn.BatchNorm1d(4), nn.Dropout()))


def marks(model):
    return [b.tolist() for b in model.buffers()], torch.get_rng_state().tolist()


def test_an_interrupt_at_any_line_of_the_clean_up():
    model, x = noisy(), randn(3, 4)
    has_run = []
    model.register_forward_hook(lambda *_: has_run.append(True))
    before = marks(model), installed(model)

    def interrupter(lines_left):
        def on_event(frame, event, _):
            nonlocal lines_left
            if not frame.f_code.co_filename.endswith(CLEANING_UP):
                return None
            # Python delivers no signal between a block and the native `__exit__` of its guard.
            text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
            lines_left -= bool(has_run) and event == "line" and not NATIVE_GUARD.search(text)
            if lines_left < 0:
                raise KeyboardInterrupt
            return on_event

        return on_event

    for line in itertools.count():
        has_run.clear()
        sys.settrace(interrupter(line))
        try:
            gw.trace(model, x)
            break
        except KeyboardInterrupt:
            assert (marks(model), installed(model)) == before
            assert not locking._lock._is_owned() and not patching._lock._is_owned()
        finally:
            sys.settrace(None)
    assert line > 50


@pytest.mark.parametrize("through_function", [False, True])
def test_two_threads_take_turns_with_one_model(through_function):
    model, x, graphs = noisy(), randn(3, 4), []
    before, inside = marks(model), threading.Event()
    subject = (lambda x: model(x)) if through_function else model
    second = threading.Thread(target=lambda: graphs.append(gw.trace(subject, x)), daemon=True)

    def let_the_other_in(*_):
        if not inside.is_set():
            inside.set()
            second.start()
            second.join(0.3)

    model.register_forward_hook(let_the_other_in)
    graphs.append(gw.trace(subject, x))
    second.join(30)
    assert [g["0.running_mean"].output.stats.zeros for g in graphs] == [4, 4]
    assert marks(model) == before


def test_a_weight_updated_by_hand_in_a_hook_is_put_back():
    def update(weight):
        weight.data.sub_(weight.grad)

    model = mlp()
    before = [weight.tolist() for weight in model.parameters()]
    for weight in model.parameters():
        weight.register_post_accumulate_grad_hook(update)
    gw.trace(lambda x: model(x).sum().backward(), randn(2, 4))
    assert [weight.tolist() for weight in model.parameters()] == before


@pytest.mark.parametrize(
    "broken",
    [
        "ops.attributes_of",
        "ops.written_tensors",
        "modules.ModuleTracker.enter",
        "autograd.gradients.Gradients.listen",
        "autograd.gradients.Gradients._on_arrival",
        "recorder.place_weights",
    ],
)
def test_a_failure_of_the_recorder_does_not_end_the_users_step(broken, monkeypatch):
    def fail(*_):
        raise ZeroDivisionError("ours")

    plain, model, x = mlp(), mlp(), randn(2, 4)
    plain(x).sum().backward()
    before = installed(model)
    monkeypatch.setattr(f"graphwidget.capture.frameworks.torch.{broken}", fail)
    with pytest.warns(RuntimeWarning, match="ours"), gw.record(model) as graph:
        model(x).sum().backward()
    assert torch.equal(model[0].weight.grad, plain[0].weight.grad)
    assert "stopped recording" in graph.notes[0]
    assert installed(model) == before
