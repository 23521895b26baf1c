"""Masks are told from the graph. The independent answer is the condition that made each one."""

import math

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.analysis.masks import find_masks
from tests.libraries import need

torch = need("torch")
F = torch.nn.functional

HIDDEN = torch.ones(4, 4).triu(1).bool()
WAYS = {
    "masked_fill": lambda x, fill: x.masked_fill(HIDDEN, fill),
    "where": lambda x, fill: torch.where(HIDDEN, fill, x),
    "where with a tensor": lambda x, fill: torch.where(HIDDEN, torch.full([], fill), x),
    "assigned": lambda x, fill: x.clone().index_put_((HIDDEN,), torch.tensor(fill)),
    "added": lambda x, fill: x + torch.full((4, 4), fill).triu(1)[None],
    "scaled": lambda x, fill: (x + torch.zeros(4, 4).masked_fill(HIDDEN, fill)) / 2,
    "twice": lambda x, fill: x.masked_fill(HIDDEN, fill) + torch.full((4, 4), fill).triu(2),
    "narrowed": lambda x, fill: x.masked_fill(HIDDEN, fill).half().float(),
    "baddbmm": lambda x, fill: torch.full((4, 4), fill).triu(1).baddbmm(x[None], x[None]),
}


def covered(g, op="softmax"):
    """The masked elements of what `op` reads."""
    value = g.find(op)[0].inputs[0]
    mask = find_masks(g).get(value)
    return None if mask is None else mask.covers(value.data).reshape(4, 4)


@pytest.mark.parametrize("fill", [-math.inf, torch.finfo().min, -1e9, -1e4, -777.0])
@pytest.mark.parametrize("way", WAYS)
def test_the_masked_elements_are_those_of_the_condition(way, fill):
    g = gw.trace(lambda x: WAYS[way](x, fill).softmax(-1), torch.randn(4, 4))
    np.testing.assert_array_equal(covered(g), HIDDEN)
    assert g.find_nonfinite() is None


@pytest.mark.parametrize(
    "mask",
    [
        lambda x, keep: x + (1.0 - keep) * -10000.0,
        lambda x, keep: x + (keep - 1) * torch.tensor(1e9),
        lambda x, keep: x - 1e9 * (1 - keep),
        lambda x, keep: x + keep.log(),
        lambda x, keep: x * keep + (1 - keep) * -1e30,
        lambda x, keep: (x + keep.log()).clamp(min=torch.finfo().min),
        lambda x, keep: torch.max(x + keep.log(), torch.tensor(torch.finfo().min)),
    ],
)
def test_masks_that_are_computed_from_ones_and_zeros(mask):
    g = gw.trace(lambda *given: mask(*given).softmax(-1), (torch.randn(4, 4), (~HIDDEN).float()))
    np.testing.assert_array_equal(covered(g), HIDDEN)


@pytest.mark.parametrize("max_bytes", [0, 1 << 20])
def test_a_mask_that_is_passed_in(max_bytes):
    x, mask = torch.randn(1, 40, 4), torch.full((40, 40), -1e9).triu(1)
    g = gw.trace(F.scaled_dot_product_attention, (x, x + 1, x + 2, mask), max_bytes=max_bytes)
    assert list(find_masks(g)) == [g.inputs[3]]


def test_a_mask_that_is_only_tested():
    def attend(x):
        additive = torch.where(HIDDEN, torch.finfo().min, 0.0)
        return x.masked_fill(additive.bool(), -math.inf).softmax(-1)

    masks = find_masks(gw.trace(attend, torch.randn(4, 4)))
    assert [value.name for value in masks] == ["where", "masked_fill"]


def test_a_fill_above_all_else_is_a_mask_for_min():
    g = gw.trace(lambda x: x.masked_fill(HIDDEN, math.inf).amin(-1), torch.randn(4, 4))
    np.testing.assert_array_equal(covered(g, "amin"), HIDDEN)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: (x.half() * 40_000).softmax(-1),
        lambda x: (x * -1e6).softmax(-1),
        lambda x: (x - 1e9).softmax(-1),
        lambda x: x.masked_fill(HIDDEN, -1e9) @ x,
        lambda x: x.masked_fill(HIDDEN, math.inf).softmax(-1),
        lambda x: (x * 1e5).masked_fill(HIDDEN, -1e4).softmax(-1),
        lambda x: (x * 1e5).clamp(-1e4, 1e4).softmax(-1),
        lambda x: torch.tensor([-1e6, 1.0, 2.0]).softmax(-1),
        lambda x: torch.full((3,), -40_000.0).half(),
        lambda x: torch.autograd.grad(x.requires_grad_()[0, 0] * -1e6, x)[0].softmax(-1),
    ],
)
def test_large_numbers_are_no_masks(fn):
    assert not find_masks(gw.trace(fn, torch.linspace(-1, 1, 16).view(4, 4)))


@pytest.mark.parametrize("fill", [-math.inf, -1e9])
def test_jax(fill):
    jax = need("jax")
    jnp = jax.numpy

    def attend(x, hidden):
        return jax.nn.softmax(jnp.where(hidden, fill, x) / 2)

    g = gw.trace(attend, (jnp.linspace(-1, 1, 16).reshape(4, 4), jnp.asarray(HIDDEN.numpy())))
    np.testing.assert_array_equal(covered(g, "exp"), HIDDEN)
    assert g.find_nonfinite() is None


def test_numpy():
    def attend(x, keep):
        scores = x + (1 - keep) * -1e9
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    g = gw.trace(attend, (np.linspace(-1, 1, 16).reshape(4, 4), 1.0 - HIDDEN.numpy()))
    np.testing.assert_array_equal(covered(g, "exp"), HIDDEN)


def test_an_onnx_file(tmp_path):
    onnx = need("onnx")
    need("onnxruntime")
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        attend (float[4, 4] x, float[4, 4] hidden) => (float[4, 4] y) {
            fill = Constant<value = float {-10000}>()
            mask = Mul(hidden, fill)
            scores = Add(x, mask)
            y = Softmax(scores)
        }""")
    onnx.save(model, tmp_path / "attend.onnx")
    inputs = {"x": torch.randn(4, 4).numpy(), "hidden": HIDDEN.float().numpy()}
    g = gw.load(tmp_path / "attend.onnx", inputs=inputs)
    np.testing.assert_array_equal(covered(g, "Softmax"), HIDDEN)


def gpt2(attention, dtype=torch.float32):
    transformers = need("transformers")
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=50, n_embd=16, n_layer=1, n_head=2, bos_token_id=1, eos_token_id=1
    )
    config._attn_implementation = attention
    return transformers.GPT2LMHeadModel(config).eval().to(dtype)


def generated(model, **options):
    ids, keep = torch.tensor([[0, 0, 3, 4], [5, 6, 7, 8]]), torch.tensor([[0, 0, 1, 1], [1] * 4])
    options |= {"attention_mask": keep, "max_new_tokens": 3, "pad_token_id": 0}
    return gw.trace(model.generate, ids, options)


SCORES = {"return_dict_in_generate": True, "output_scores": True}


@pytest.mark.parametrize(
    ("attention", "dtype", "options"),
    [
        ("sdpa", torch.float32, {"min_new_tokens": 2, "no_repeat_ngram_size": 1, **SCORES}),
        ("eager", torch.float16, {"do_sample": True, "top_k": 5, "top_p": 0.8, **SCORES}),
        ("eager", torch.bfloat16, {"num_beams": 2, "forced_eos_token_id": 1, **SCORES}),
        ("sdpa", torch.float32, {"num_beams": 2, "do_sample": True, "bad_words_ids": [[3]]}),
    ],
)
def test_a_healthy_generate_raises_no_alarm(attention, dtype, options):
    g = generated(gpt2(attention, dtype), **options)
    assert any(value.stats.inf for value in find_masks(g))
    assert g.find_nonfinite() is None


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}])
def test_a_nan_inside_generate(options):
    model = gpt2("eager")
    model.transformer.h[0].mlp.register_forward_hook(lambda _, __, y: y.sqrt())
    assert generated(model, **options).find_nonfinite().node.op == "sqrt"
