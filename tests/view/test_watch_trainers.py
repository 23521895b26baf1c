"""`watch` around transformers' `Trainer`, Lightning, DDP and FSDP."""

import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.capture.pytorch.helpers import assert_equals, installed, mlp, randn, seeded, torch
from tests.capture.pytorch.processes import run_ranks
from tests.libraries import need

STEPS = 6


def same_weights(a, b):
    return all(map(torch.equal, a.parameters(), b.parameters()))


def gpt2():
    transformers = need("transformers")
    config = transformers.GPT2Config(
        n_layer=1, n_embd=16, n_head=2, vocab_size=32, n_positions=8, bos_token_id=0, eos_token_id=0
    )
    return seeded(lambda: transformers.GPT2LMHeadModel(config))


def run_trainer(model, folder, *, bad=None, steps=STEPS, **options):
    transformers = need("transformers")
    need("accelerate")

    class Trainer(transformers.Trainer):
        def compute_loss(self, model, *args, **kwargs):
            result = super().compute_loss(model, *args, **kwargs)
            is_bad = model.training and self.state.global_step == bad
            return (-result).sqrt() if is_bad else result

    ids = torch.randint(32, (48, 8), generator=torch.Generator().manual_seed(0))
    rows = [{"input_ids": row, "labels": row} for row in ids]
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        per_device_train_batch_size=2,
        lr_scheduler_type="constant",
        eval_strategy="steps",
        eval_steps=2,
        save_steps=3,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
        **options,
    )
    Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:3]).train()


@pytest.mark.parametrize(
    "options",
    [{}, {"gradient_accumulation_steps": 3}, {"gradient_checkpointing": True, "bf16": True}],
    ids=str,
)
def test_under_the_trainer(options, tmp_path):
    model, twin = gpt2(), gpt2()
    with gw.watch(model, every=2, stop_on_nonfinite=True) as view:
        run_trainer(model, tmp_path, **options)
    run_trainer(twin, tmp_path, **options)
    graph = view.graph
    assert same_weights(model, twin)
    assert view.steps == (0, 2, 4)
    assert len(set(graph.output_names)) == len(graph.output_names)
    assert {"loss", "logits"} <= set(graph.output_names)
    assert len(graph.find(op="cross_entropy")) == 1
    assert facts.UPDATE_RATIO.of(graph["transformer.wpe.weight"].output) > 0


def test_the_trainer_stops_at_an_unrecorded_step(tmp_path):
    model, twin = gpt2(), gpt2()
    with (
        pytest.raises(gw.GraphWidgetError, match=r"Stopped at step 3\..*not recorded"),
        gw.watch(model, every=2, stop_on_nonfinite=True),
    ):
        run_trainer(model, tmp_path, bad=3, gradient_accumulation_steps=2)
    run_trainer(twin, tmp_path, steps=3, gradient_accumulation_steps=2)
    assert same_weights(model, twin)


def lit_module(bad=None, skips=False):
    class Lit(need("lightning").LightningModule):
        def __init__(self):
            super().__init__()
            self.net = mlp()

        def training_step(self, batch, _):
            loss = self.net(batch).square().mean()
            if self.global_step == bad:
                loss = (-loss).sqrt()
            return None if skips and loss.isnan() else loss

        def validation_step(self, batch, _):
            self.log("loss", self.net(batch).square().mean())

        def configure_optimizers(self):
            return torch.optim.Adam(self.net[2].parameters())

    return Lit()


def fit(module, folder, steps=STEPS, **options):
    trainer = need("lightning").Trainer(
        default_root_dir=folder,
        accelerator="cpu",
        max_steps=steps,
        val_check_interval=2,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    batches = [randn(6, 4, seed=seed) for seed in range(3 * STEPS)]
    loader = torch.utils.data.DataLoader(batches, batch_size=None)
    trainer.fit(module, loader, torch.utils.data.DataLoader(batches[:2], batch_size=None))


@pytest.mark.parametrize(
    "options",
    [{}, {"accumulate_grad_batches": 3, "gradient_clip_val": 0.1}, {"precision": "bf16-mixed"}],
    ids=str,
)
def test_under_lightning(options, tmp_path):
    module, twin = lit_module(), lit_module()
    with gw.watch(module, every=2, stop_on_nonfinite=True) as view:
        fit(module, tmp_path, **options)
    fit(twin, tmp_path, **options)
    last_batch = 5 * options.get("accumulate_grad_batches", 1) - 1
    assert same_weights(module, twin)
    assert installed(module)[:-1] == installed(twin)[:-1]
    assert view.steps == (0, 2, 4)
    assert_equals(view.graph.inputs[0].data, randn(6, 4, seed=last_batch))
    assert facts.UPDATE_RATIO.of(view.graph["net.2.weight"].output) > 0


@pytest.mark.parametrize("bad", [2, 3])
@pytest.mark.parametrize("batches", [1, 2])
def test_lightning_stops_before_the_update(bad, batches, tmp_path):
    module, twin = lit_module(bad), lit_module()
    with (
        pytest.raises(gw.GraphWidgetError, match=f"Stopped at step {bad}\\.") as raised,
        gw.watch(module, every=2, stop_on_nonfinite=True),
    ):
        fit(module, tmp_path, accumulate_grad_batches=batches)
    fit(twin, tmp_path, bad, accumulate_grad_batches=batches)
    assert same_weights(module, twin)
    assert ("sqrt" if bad == 2 else "not recorded") in str(raised.value)


def test_a_batch_that_lightning_skips_keeps_its_number(tmp_path):
    module = lit_module(2, skips=True)
    with gw.watch(module) as view:
        fit(module, tmp_path)
    assert view.steps == tuple(range(STEPS))
    assert view.step == 2
    assert_equals(view.graph.inputs[0].data, randn(6, 4, seed=STEPS - 1))


def test_under_ddp_and_fsdp(tmp_path):
    if not hasattr(need("torch.distributed.fsdp"), "fully_shard"):
        pytest.skip("this PyTorch has no FSDP2")
    run_ranks("watched_ranks.py", tmp_path)
