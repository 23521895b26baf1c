"""`compare` on pretrained models at 16 bits: silent on clean copies, and right about faults."""

import copy
from functools import cache

import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
transformers = need("transformers")
F = torch.nn.functional

from tests.suites.planted_faults import forward, hook, kernel, setting, weight  # noqa: E402

TEXTS = (
    "The quick brown fox jumps over the lazy dog",
    "def mean(xs):\n    return sum(xs) / len(xs)",
    "In 1969, 600 million people watched as Apollo 11 landed, and nobody who saw it has forgotten "
    "where they were on that night in July.",
)


def zeroed(x, *index):
    x = x.clone()
    x[index] = 0
    return x


def gpt_faults():
    h = "transformer.h"
    return [
        hook(f"{h}.2", "scaled by 1.1", lambda y: y * 1.1, "mul"),
        hook(f"{h}.5", "scaled by 1.2 before the last norm", lambda y: y * 1.2, "mul"),
        hook(f"{h}.4.mlp", "scaled by 0.95", lambda y: y * 0.95, "mul"),
        hook(f"{h}.3.ln_1", "shifted by 0.05", lambda y: y + 0.05, "add"),
        hook(f"{h}.3", "clamped to 100", lambda y: y.clamp(-100, 100), "clamp"),
        hook(f"{h}.4", "one channel zeroed", lambda y: zeroed(y, ..., 7), "setitem"),
        hook(f"{h}.1.mlp.act", "positions shifted", lambda y: y.roll(1, 1), "roll"),
        setting(f"{h}.3.attn.resid_dropout", "training", True, "dropout"),
        setting(f"{h}.2.mlp.dropout", "training", True, "dropout"),
        setting(f"{h}.4.ln_2", "eps", 0.1, "layer_norm"),
        setting(f"{h}.1.attn", "scaling", 0.1375, "scaled_dot_product_attention"),
        weight(f"{h}.3.mlp.c_fc.weight", "scaled by 1.1", lambda w: w * 1.1),
        weight(f"{h}.0.attn.c_proj.weight", "transposed", lambda w: w.T),
        weight(f"{h}.5.ln_1.bias", "zeroed", torch.zeros_like),
        forward(f"{h}.2.mlp.act", "ReLU", lambda _, x: F.relu(x), "relu"),
        forward(f"{h}.4.mlp.act", "SiLU", lambda _, x: F.silu(x), "silu"),
        forward(f"{h}.1.ln_2", "left out", lambda _, x: x, "view", at=f"{h}.1.mlp.c_fc"),
        kernel(f"{h}.4.mlp.c_proj", "addmm", "scales by 1.1", lambda y: y * 1.1, "addmm"),
        kernel(f"{h}.5.ln_2", "layer_norm", "scales by 1.05", lambda y: y * 1.05, "layer_norm"),
        kernel(
            f"{h}.3.attn",
            "attention",
            "skips a head",
            lambda y: zeroed(y, 0, 5),
            "scaled_dot_product_attention",
        ),
    ]


def resnet_faults():
    def block(stage, number, rest=""):
        return f"resnet.encoder.stages.{stage}.layers.{number}{rest}"

    def without_shortcut(module, x):
        return module.activation(module.layer(x))

    conv, norm = ".layer.1.convolution", ".layer.1.normalization"
    return [
        hook(block(2, 3), "scaled by 1.1", lambda y: y * 1.1, "mul"),
        hook(block(3, 1, conv), "scaled by 0.95", lambda y: y * 0.95, "mul"),
        hook(block(1, 2), "shifted by 0.05", lambda y: y + 0.05, "add"),
        hook(block(0, 1), "mirrored", lambda y: y.flip(-1), "flip"),
        hook(block(2, 1), "dropout", lambda y: F.dropout(y, 0.05), "dropout"),
        hook(block(1, 0), "through float8", lambda y: y.to(torch.float8_e5m2).to(y.dtype), "to"),
        setting(block(2, 2, norm), "eps", 1e-3, "batch_norm"),
        setting(block(3, 0, norm), "training", True, "batch_norm"),
        setting(block(1, 1, conv), "padding_mode", "reflect", "pad"),
        setting("resnet.embedder.pooler", "ceil_mode", True, "max_pool2d"),
        weight(block(2, 4, f"{conv}.weight"), "scaled by 1.1", lambda w: w * 1.1),
        weight(block(0, 2, f"{conv}.weight"), "kernel transposed", lambda w: w.mT),
        weight(block(3, 2, f"{norm}.running_mean"), "reset", torch.zeros_like),
        forward(block(2, 0, ".activation"), "GELU", lambda _, x: F.gelu(x), "gelu"),
        forward(
            block(1, 3, ".activation"), "leaky", lambda _, x: F.leaky_relu(x, 0.1), "leaky_relu"
        ),
        forward("resnet.pooler", "max", lambda _, x: x.amax((2, 3), keepdim=True), "amax"),
        forward(
            block(2, 5), "no shortcut", without_shortcut, "relu", at=block(2, 5, ".activation")
        ),
        kernel(block(3, 1, conv), "convolution", "scales by 1.1", lambda y: y * 1.1, "conv2d"),
        kernel(block(2, 3, norm), "batch_norm", "adds 0.1", lambda y: y + 0.1, "batch_norm"),
        kernel(
            block(1, 2, conv),
            "convolution",
            "skips a row",
            lambda y: zeroed(y, 0, ..., -1),
            "conv2d",
        ),
    ]


def dino_faults():
    """Written after the tolerances were fixed, for a model that played no part in that."""
    h = "encoder.layer"

    def batch_statistics(module, x):
        return (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True) * module.weight + module.bias

    def transposed(module, x):
        return F.linear(x, module.weight.T, module.bias)

    return [
        hook(f"{h}.7.attention.k_proj", "scaled by 1.1", lambda y: y * 1.1, "mul"),
        hook(f"{h}.9", "divided by 1.03", lambda y: y / 1.03, "div"),
        hook(f"{h}.4.mlp", "noise of 0.02", lambda y: y + 0.02 * torch.randn_like(y), "add"),
        hook(f"{h}.6.norm2", "rounded to tenths", lambda y: y.round(decimals=1), "round"),
        hook(f"{h}.2.mlp.fc1", "one element zeroed", lambda y: zeroed(y, 0, 3, 100), "setitem"),
        hook(f"{h}.10.mlp.activation_fn", "applied twice", lambda y: F.gelu(y), "gelu"),
        setting(f"{h}.5.attention", "is_causal", True, "scaled_dot_product_attention"),
        setting(f"{h}.8.norm1", "eps", 1e-5, "layer_norm"),
        weight(f"{h}.3.layer_scale2.lambda1", "scaled by 1.02", lambda w: w * 1.02),
        weight(f"{h}.11.mlp.fc2.weight", "one row zeroed", lambda w: zeroed(w, 17)),
        weight(f"{h}.6.attention.v_proj.weight", "scaled by 1.005", lambda w: w * 1.005),
        forward(
            f"{h}.3.mlp.activation_fn", "quick GELU", lambda _, x: x * (1.702 * x).sigmoid(), "mul"
        ),
        forward(f"{h}.7.norm1", "RMS", lambda m, x: F.rms_norm(x, (384,), m.weight), "rms_norm"),
        forward(f"{h}.9.norm2", "over the wrong axis", batch_statistics, "mean"),
        forward(f"{h}.4.attention.q_proj", "no bias", lambda m, x: F.linear(x, m.weight), "linear"),
        forward(f"{h}.8.attention.o_proj", "weight transposed", transposed, "T"),
        kernel(f"{h}.10.mlp.fc1", "addmm", "scales by 1.02", lambda y: y * 1.02, "linear"),
        kernel(f"{h}.5.mlp.activation_fn", "gelu", "cuts negatives", torch.relu, "gelu"),
        kernel(
            f"{h}.1.norm2", "layer_norm", "skips a token", lambda y: zeroed(y, 0, -1), "layer_norm"
        ),
        kernel("embeddings", "bicubic", "scales by 1.03", lambda y: y * 1.03, "interpolate"),
    ]


def pictures(size):
    """A coarse pattern, noise, and a smooth gradient."""
    generator = torch.Generator().manual_seed(0)
    grids = (torch.randn(1, 3, cells, cells, generator=generator) for cells in (12, 64, 4))
    return [F.interpolate(grid, size, mode="bilinear") for grid in grids]


@cache
def dino():
    return (
        transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval(),
        pictures(56),
        dino_faults(),
    )


@cache
def gpt():
    name = "distilbert/distilgpt2"
    tokenize = transformers.AutoTokenizer.from_pretrained(name)
    inputs = [tokenize(text, return_tensors="pt").input_ids for text in TEXTS]
    return transformers.AutoModelForCausalLM.from_pretrained(name).eval(), inputs, gpt_faults()


@cache
def resnet():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model.eval(), pictures(64), resnet_faults()


def run(model, x, **options):
    return gw.trace(model, x.to(model.dtype) if x.is_floating_point() else x, **options)


def loss(output):
    return -output[0].float().log_softmax(-1)[..., 13].mean()


pytestmark = [
    pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str),
    pytest.mark.parametrize("load", [gpt, resnet, dino]),
]


def test_a_clean_copy_raises_no_alarm(load, dtype):
    model, inputs, _ = load()
    narrow = copy.deepcopy(model).to(dtype)
    for x, backward in zip(inputs, (loss, False, False), strict=True):
        result = gw.compare(run(model, x, backward=backward), run(narrow, x, backward=backward))
        print(result)
        assert (result.first, result.worst()) == (None, [])
        assert sum(row.status == "match" for row in result.rows) > 0.95 * len(result.rows)


def test_planted_faults_are_placed_at_their_op(load, dtype):
    model, (x, *_), faults = load()
    original, narrow = run(model, x), copy.deepcopy(model).to(dtype)
    missed = {}
    for fault in faults:
        with fault.install(narrow):
            result = gw.compare(original, run(narrow, x))
        if result.first is None or not fault.is_at(result.first):
            missed[fault.title] = result
    print(f"{len(faults) - len(missed)} of {len(faults)} placed", *missed.items(), sep="\n")
    assert len(faults) == 20
    assert len(missed) <= 2
    assert not [title for title in missed if "by 1.1" in title]
