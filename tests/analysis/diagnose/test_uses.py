"""`diagnose` as a list, from the command line, under `watch`, and beyond PyTorch."""

import copy
import pickle

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.cli import main
from tests.analysis.diagnose.faults import FAULTS, precomputed
from tests.analysis.diagnose.helpers import LABELS, F, X, alarms, classified, mlp, net, nn, torch
from tests.analysis.diagnose.look_alikes import adversarial_step
from tests.libraries import need
from tests.view.test_watch_trainers import fit, gpt2, lit_module, run_trainer


def rules(findings):
    return [finding.rule for finding in alarms(findings)]


def test_the_gravest_come_first_and_each_names_its_line():
    model = net(lambda m, x: m.head(m.a(x).detach().log()))
    findings = classified(model).diagnose()
    assert isinstance(findings, list)
    assert [(f.severity, f.rule) for f in findings] == [
        ("error", "nonfinite"),
        ("warning", "cut-gradient"),
        ("note", "unused-parameter"),
    ]
    assert all(f.message.endswith("m.head(m.a(x).detach().log()))") for f in findings[:2])
    assert findings[2].node is None
    assert "'b.weight', 'b.bias'" in findings[2].message
    assert "1 error, 1 warning, 1 note." in repr(findings)


def test_a_rule_without_its_evidence_is_not_passed():
    findings = gw.trace(mlp(), X).diagnose()
    assert findings == []
    assert "backward" in findings.unchecked["cut-gradient"]
    assert "optimizer's step" in findings.unchecked["not-optimized"]
    assert "Not checked" in repr(findings)
    assert "train-mode" not in findings.unchecked

    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with gw.record(model) as graph:
        model(X).sum().backward()
        optimizer.step()
    assert "two updates" in graph.diagnose().unchecked["stale-gradient"]
    assert "not-optimized" not in graph.diagnose().unchecked

    drawing = gw.from_dot("digraph { a -> b }").diagnose()
    assert {"nonfinite", "dead-units", "train-mode"} <= drawing.unchecked.keys()
    unkept = gw.trace(mlp(2, nn.Tanh), X * 255, max_bytes=0).diagnose()
    assert "max_bytes" in unkept.unchecked["saturated"]


def test_training_mode_under_no_grad_is_a_note():
    with torch.no_grad():
        [finding] = gw.trace(nn.Sequential(nn.Dropout(), nn.BatchNorm1d(8)), X).diagnose()
    assert (finding.rule, finding.severity, finding.node.op) == ("train-mode", "note", "dropout")


def test_a_history_from_before_the_trace_is_a_note_and_its_weights_are_not_unused():
    [finding] = classified(precomputed()).diagnose()
    assert (finding.rule, finding.severity) == ("backward-twice", "note")


def test_an_edit_is_no_cut():
    assert classified(mlp()).rerun({"relu": 1.0}).diagnose() == []


def test_a_mistyped_rule_is_named():
    with pytest.raises(gw.GraphWidgetError, match=r"no rule 'broadcasts'.*'broadcast'"):
        gw.Graph().diagnose(ignore=["broadcasts"])


def test_copies_have_the_same_findings():
    graph = FAULTS["never_cleared"][0]()
    for twin in (copy.deepcopy(graph), pickle.loads(pickle.dumps(graph))):
        assert rules(twin.diagnose()) == ["stale-gradient"]


def test_the_command_fails_on_a_warning_but_not_on_a_note(tmp_path, capsys):
    FAULTS["detach"][0]().save(tmp_path / "cut.gw")
    classified(net(lambda m, x: m.head(m.a(x)))).save(tmp_path / "spare.gw")
    assert main([str(tmp_path / "cut.gw"), "--diagnose"]) == 1
    assert "warning: cut-gradient at 'detach'" in capsys.readouterr().out
    assert main([str(tmp_path / "spare.gw"), "--diagnose"]) == 0
    assert "note: unused-parameter" in capsys.readouterr().out


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("clears", [True, False])
def test_watch_follows_gradients_from_one_update_to_the_next(every, clears):
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with gw.watch(model, every=every) as view:
        for _ in range(7):
            F.cross_entropy(model(X), LABELS).backward()
            optimizer.step()
            if clears:
                optimizer.zero_grad(set_to_none=False)
    assert rules(view.findings) == ["stale-gradient"] * (not clears)
    assert "stale-gradient" not in view.findings.unchecked
    view.step = 3
    assert [f.node.name for f in view.findings] == ["0.weight"] * (not clears)
    view.step = 0
    assert view.findings == []
    assert "stale-gradient" in view.findings.unchecked


def test_watch_tells_that_the_optimizer_is_another_models():
    model = mlp()
    optimizer = torch.optim.SGD(copy.deepcopy(model).parameters(), 0.01)
    with gw.watch(model) as view:
        for _ in range(3):
            optimizer.zero_grad()
            F.cross_entropy(model(X), LABELS).backward()
            optimizer.step()
    assert rules(view.findings) == ["not-optimized"]


def test_watch_raises_no_alarm_over_two_optimizers_that_take_turns():
    train, model = adversarial_step()
    with gw.watch(model) as view:
        for _ in range(4):
            train()
    for step in view.steps:
        view.step = step
        assert not alarms(view.findings), view.findings


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_sound", [True, False])
def test_under_the_trainer_with_lora(is_sound, tmp_path):
    peft = need("peft")
    model = peft.get_peft_model(gpt2(), peft.LoraConfig(r=2, target_modules=["c_attn"]))
    if not is_sound:
        model.base_model.model.transformer.h[0].attn.register_forward_hook(
            lambda module, args, result: (result[0].detach(), *result[1:])
        )
        model.base_model.model.transformer.ln_f.requires_grad_()
    with gw.watch(model, every=2) as view:
        run_trainer(model, tmp_path, steps=3, gradient_accumulation_steps=2)
    for step in view.steps:
        view.step = step
        assert rules(view.findings) == ["cut-gradient"] * (not is_sound), view.findings
    assert not {"stale-gradient", "not-optimized"} & view.findings.unchecked.keys()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_sound", [True, False])
def test_under_lightning(is_sound, tmp_path):
    module = lit_module()  # Its optimizer holds only the last layer.
    module.net[0].requires_grad_(not is_sound)
    with gw.watch(module, every=2) as view:
        fit(module, tmp_path, 3, accumulate_grad_batches=2)
    assert rules(view.findings) == ["not-optimized"] * (not is_sound), view.findings
    assert "stale-gradient" not in view.findings.unchecked


def test_jax():
    jax = need("jax")
    jnp, x, y = jax.numpy, X.numpy(), LABELS.numpy()
    rng = np.random.default_rng(0)
    shapes = {"w": (8, 16), "v": (16, 4)}
    params = {name: jnp.asarray(rng.normal(0, 0.3, shape)) for name, shape in shapes.items()}

    def found(middle=jax.nn.relu, last=lambda logits: logits, labels=y, loss=None):
        def run(params, x, y):
            logits = last(middle(x @ params["w"]) @ params["v"])
            picked = jax.nn.log_softmax(logits)[:, y][0]
            return loss(logits, y) if loss else -picked.mean()

        graph = gw.trace(run, (params, jnp.asarray(x), jnp.asarray(labels)), backward=True)
        return [(f.rule, f.node.op) for f in alarms(graph.diagnose())]

    assert found() == []
    assert found(jax.lax.stop_gradient) == [("cut-gradient", "stop_gradient")]
    assert found(lambda h: jax.nn.relu(h - 50)) == [("dead-units", "relu")]
    assert found(lambda h: jnp.tanh(h * 50)) == [("saturated", "tanh")]
    assert found(last=jax.nn.softmax) in ([("loss-input", op)] for op in ("div", "softmax"))
    assert found(labels=y + 1) == [("index-range", "gather")]
    assert found(loss=lambda out, y: ((out[:, :1] - y) ** 2).mean()) == [("broadcast", "sub")]
    assert found(loss=lambda out, y: ((out[:, :1] - out[:, 0][None]) ** 2).mean()) == []
