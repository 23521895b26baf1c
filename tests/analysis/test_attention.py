"""The weights of PyTorch's fused attention ops are those that PyTorch itself works out."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.analysis.attention import attention_maps
from tests.libraries import need

torch = need("torch")
nn, sdpa = torch.nn, torch.nn.functional.scaled_dot_product_attention


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape) + shape[0]))


def fused(g):
    return [n for n in g.nodes if n.kind == "op" and ("attention" in n.op or "encoder" in n.op)]


def weights_of(g):
    (node,) = fused(g)
    return node.attention()


def assert_close(ours, theirs, atol=2e-6):
    assert ours.shape == tuple(theirs.shape)
    np.testing.assert_allclose(ours, theirs.detach().float(), atol=atol)


def through_identity(query, key, **options):
    """With the identity for values, the op returns its own weights."""
    eye = torch.eye(key.shape[-2], dtype=key.dtype).expand(*key.shape[:-1], -1)
    return sdpa(query, key, eye, **{**options, "dropout_p": 0.0})


SEEN = (random(2, 1, 3, 5) > 0) | torch.eye(3, 5, dtype=torch.bool)
CASES = {
    "plain": ((2, 4, 3, 8), (2, 4, 5, 8), {}),
    "causal": ((2, 4, 3, 8), (2, 4, 5, 8), {"is_causal": True}),
    "scale": ((2, 4, 3, 8), (2, 4, 5, 8), {"scale": 1.5}),
    "boolean mask": ((2, 4, 3, 8), (2, 4, 5, 8), {"attn_mask": SEEN}),
    "added mask": ((2, 4, 3, 8), (2, 4, 5, 8), {"attn_mask": random(4, 3, 5)}),
    "mask like a causal bias": ((2, 2, 3, 8), (2, 2, 5, 8), {"attn_mask": random(2, 3, 5)}),
    "before dropout": ((2, 4, 3, 8), (2, 4, 5, 8), {"dropout_p": 0.5, "attn_mask": SEEN}),
    "grouped heads": ((2, 6, 3, 8), (2, 2, 5, 8), {"enable_gqa": True, "is_causal": True}),
    "shared keys": ((2, 4, 3, 8), (1, 1, 5, 8), {}),
    "no heads": ((2, 3, 8), (2, 5, 8), {"attn_mask": SEEN[:, 0]}),
    "no batch": ((3, 8), (5, 8), {}),
    "two batch axes": ((3, 2, 4, 3, 8), (3, 2, 4, 5, 8), {"attn_mask": SEEN}),
}


@pytest.mark.parametrize(("query", "key", "options"), CASES.values(), ids=CASES)
def test_scaled_dot_product_attention(query, key, options):
    if "enable_gqa" in options and torch.__version__ < "2.5":
        pytest.skip("PyTorch has no grouped heads yet")
    heads = query[-3] if len(query) > 3 else 1
    query, key, value = random(*query), random(*key), random(*key[:-1], 6)
    g = gw.trace(lambda q, k, v: sdpa(q, k, v, **options), (query, key, value))
    assert_close(weights_of(g), through_identity(query, key, **options).reshape(-1, heads, 3, 5))


@pytest.mark.parametrize("variant", ["causal_lower_right", "causal_upper_left"])
def test_a_causal_bias_whose_elements_mean_nothing(variant):
    bias = getattr(need("torch.nn.attention.bias"), variant)(3, 5)
    query, key = random(2, 2, 3, 8), random(2, 2, 5, 8)
    g = gw.trace(lambda q, k: sdpa(q, k, k, bias), (query, key))
    assert_close(weights_of(g), through_identity(query, key, attn_mask=bias))


def test_half_precision_and_a_query_that_sees_nothing():
    query, key = random(1, 2, 3, 8).bfloat16(), random(1, 2, 5, 8).bfloat16()
    seen = torch.ones(3, 5, dtype=torch.bool).tril(-1)
    g = gw.trace(lambda q, k: sdpa(q, k, k, seen), (query, key))
    assert_close(weights_of(g), through_identity(query, key, attn_mask=seen), atol=0.01)


def test_a_window_of_the_maps_is_that_of_the_whole():
    g = gw.trace(lambda q: sdpa(q, q, q, is_causal=True), random(2, 4, 9, 8))
    maps, index = attention_maps(*fused(g)), np.s_[1, 1:4:2, 3::2, 2:7]
    np.testing.assert_allclose(maps.read(index), maps.read()[index], atol=1e-6)


HIDDEN = torch.ones(4, 4, dtype=torch.bool).triu(1)
LAYERS = {
    "plain": ({}, {}),
    # Samples, queries and keys are all 4, so either mask could be the other.
    "padding": ({"dropout": 0.5}, {"key_padding_mask": HIDDEN}),
    "mask": ({"dropout": 0.5}, {"attn_mask": HIDDEN}),
    "both": ({"bias": False}, {"key_padding_mask": random(4, 4), "attn_mask": random(8, 4, 4)}),
    "hint": ({}, {"attn_mask": HIDDEN, "is_causal": True}),
    "further keys": ({"add_bias_kv": True, "add_zero_attn": True}, {"attn_mask": HIDDEN}),
    "own widths": ({"kdim": 6, "vdim": 6, "batch_first": True}, {"key_padding_mask": HIDDEN}),
}


@pytest.mark.parametrize(("arguments", "masks"), LAYERS.values(), ids=LAYERS)
@pytest.mark.parametrize("batched", [True, False])
def test_multihead_attention(arguments, masks, batched):
    layer = nn.MultiheadAttention(8, 2, **arguments)
    for parameter in layer.parameters():
        parameter.data = random(*parameter.shape) / 3
    query, key = random(4, 4, 8), random(4, 4, layer.kdim).flip(0)
    if not batched:
        query, key = query[0], key[0]
        masks = {
            n: m[1] if "pad" in n else m[:2] if np.ndim(m) == 3 else m for n, m in masks.items()
        }
    g = gw.trace(layer, (query, key, key), kwargs={**masks, "need_weights": False})
    _, expected = layer.eval()(query, key, key, **masks, average_attn_weights=False)
    assert_close(weights_of(g), expected if batched else expected[None])


@pytest.mark.parametrize("masks", [{}, {"key_padding_mask": HIDDEN}, {"attn_mask": HIDDEN}])
@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fast_paths_of_inference(masks, norm_first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=norm_first).eval()
    x = random(4, 4, 8)
    normed = (layer.norm1(x) if norm_first else x).detach()
    with torch.no_grad(), gw.record() as g:
        layer(x, masks.get("attn_mask"), masks.get("key_padding_mask"))
        layer.self_attn(normed, normed, normed, **masks)
    _, expected = layer.self_attn(normed, normed, normed, **masks, average_attn_weights=False)
    ops = [node.op.lstrip("_") for node in fused(g)]
    assert ops == ["transformer_encoder_layer_fwd", "native_multi_head_attention"]
    for node in fused(g):
        assert_close(node.attention(), expected)


def test_a_padded_llama_with_grouped_heads_has_the_eager_maps(tmp_path):
    transformers = need("transformers")
    config = transformers.LlamaConfig(
        vocab_size=20,
        hidden_size=16,
        intermediate_size=8,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.5,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    batch = {
        "input_ids": torch.arange(10).view(2, 5),
        "attention_mask": torch.tensor([[1] * 5, [1, 1, 1, 0, 0]]),
    }
    gw.trace(model, kwargs=batch).save(tmp_path / "llama.gw")
    model.set_attn_implementation("eager")
    eager = model(**batch, output_attentions=True).attentions
    for node, expected in zip(fused(gw.load(tmp_path / "llama.gw")), eager, strict=True):
        assert_close(node.attention(), expected, atol=1e-4)


def test_other_ops_have_none_and_unknown_weights_are_refused():
    x = random(1, 2, 30, 8)
    g = gw.trace(lambda x: sdpa(x, x, x).relu(), x, max_bytes=0)
    assert g["relu"].attention() is g["x"].attention() is None
    with pytest.raises(gw.GraphWidgetError, match=r"numbers of 'x'.*max_bytes"):
        weights_of(g)

    g = gw.Graph()
    q = g.input("q", x.numpy())
    g.op("scaled_dot_product_attention", q, q, q, data=-x.numpy())
    with pytest.raises(gw.GraphWidgetError, match="do not give the result"):
        weights_of(g)
