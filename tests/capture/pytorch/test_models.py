"""Whole architectures, against their own modules' results and autograd's gradients."""

from collections import Counter

import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import ancestors, assert_equals, nn, ops, randn, seeded, torch
from tests.libraries import need

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IDS = torch.tensor([[1, 5, 2, 7]])
TINY = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
TOKENS = {"vocab_size": 10, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
MODELS = {
    "GPT2": ({"n_embd": 8, "n_layer": 2, "n_head": 2, **TOKENS}, {"input_ids": IDS}),
    "Llama": ({**TINY, **TOKENS}, {"input_ids": IDS, "attention_mask": IDS.ne(7).long()}),
    "ViT": ({**TINY, "image_size": 8, "patch_size": 4}, {"pixel_values": randn(1, 3, 8, 8)}),
    "ResNet": (
        {"embedding_size": 4, "hidden_sizes": [8, 8], "depths": [1, 1]},
        {"pixel_values": randn(2, 3, 16, 16)},
    ),
    "T5": (
        {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2, "vocab_size": 10},
        {"input_ids": IDS, "decoder_input_ids": IDS[:, :3]},
    ),
    "Whisper": (
        {
            **{
                f"{side}_{size}": 2
                for side in ("encoder", "decoder")
                for size in ("layers", "attention_heads", "ffn_dim")
            },
            "d_model": 8,
            "num_mel_bins": 4,
            "max_source_positions": 4,
            **TOKENS,
        },
        {"input_features": randn(1, 4, 8), "decoder_input_ids": IDS},
    ),
}


def loss_of(result):
    return result.last_hidden_state.sin().sum()


def gather(model, results):
    def keep(module, _, result):
        if (
            isinstance(result, torch.Tensor)
            and result.requires_grad
            and names[module] not in results
        ):
            entry = results[names[module]] = [result.detach().clone()]
            result.register_hook(entry.append)

    # A module that several parents share takes its name from the caller.
    uses = Counter(module for _, module in model.named_modules(remove_duplicate=False))
    names = {module: name for name, module in model.named_modules() if uses[module] == 1}
    return [module.register_forward_hook(keep) for module in names]


@pytest.mark.parametrize("name", MODELS)
def test_every_module_and_weight_matches_pytorch(name):
    transformers = need("transformers")
    settings, inputs = MODELS[name]
    config = getattr(transformers, f"{name}Config")(**settings)
    model = seeded(lambda: getattr(transformers, f"{name}Model")(config)).train()
    traced = gw.trace(model, inputs, backward=loss_of)
    with torch.random.fork_rng(), gw.record(model) as recorded:
        loss_of(model(**inputs)).backward()
    model.zero_grad()
    results = {}
    gather(model, results)
    loss_of(model(**inputs)).backward()
    for graph in (traced, recorded):
        assert set(inputs) - {"attention_mask"} <= ancestors(graph.outputs[0])
        assert not {"external_write", "alias"} & set(ops(graph))
        assert graph.find_nonfinite() is None
        for path, (result, *grads) in results.items():
            value = graph.clusters[path].outputs[0]
            assert_equals(value.data, result)
            for grad in grads:
                assert_equals(value.grad, grad)
        for path, weight in model.named_parameters():
            if weight.grad is not None:
                assert_equals(graph[path].output.grad, weight.grad)


def test_an_lstm():
    model, x = seeded(lambda: nn.LSTM(3, 4, 2)), randn(5, 2, 3)
    packed = nn.utils.rnn.pack_padded_sequence(x, [5, 3])
    graph = gw.trace(model, packed, backward=lambda y: y[0].data.sum())
    result, (hidden, _) = model(packed)
    result.data.sum().backward()
    assert_equals(graph["lstm"].outputs[1].data, hidden)
    assert_equals(graph["weight_hh_l1"].output.grad, model.weight_hh_l1.grad)


def test_an_embedding_that_renormalizes_its_rows_has_gradients():
    model = seeded(lambda: nn.Embedding(10, 4, max_norm=0.5))
    graph = gw.trace(model, IDS, backward=lambda y: y.square().sum())
    model(IDS).square().sum().backward()
    assert_equals(graph["weight"].output.grad, model.weight.grad)


def encoder_layer():
    return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)


@pytest.mark.parametrize(
    ("build", "call", "fused"),
    [
        (
            lambda: nn.MultiheadAttention(8, 2, batch_first=True),
            lambda model, x, mask: model(x, x, x)[0],
            "_native_multi_head_attention",
        ),
        (encoder_layer, lambda model, x, mask: model(x), "_transformer_encoder_layer_fwd"),
        (
            lambda: nn.TransformerEncoder(encoder_layer(), 2),
            lambda model, x, mask: model(x, src_key_padding_mask=mask),
            "_transformer_encoder_layer_fwd",
        ),
    ],
)
def test_record_keeps_the_fused_attention_kernels(build, call, fused):
    model, x = seeded(build).eval(), randn(2, 5, 8)
    mask = torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.no_grad():
        expected = call(model, x, mask)
        with gw.record(model) as graph:
            result = call(model, x, mask)
        opened = gw.trace(lambda x: call(model, x, mask), x)
    assert torch.equal(result, expected)
    assert fused in ops(graph)
    assert_equals(graph.outputs[0].data, expected)
    assert graph.inputs[0].name in ancestors(graph.outputs[0])
    assert "multi_head_attention_forward" in ops(opened)


def test_a_llama_on_the_meta_device():
    transformers = need("transformers")
    config = transformers.LlamaConfig(
        hidden_size=16384, num_hidden_layers=2, num_attention_heads=128
    )
    with torch.device("meta"):
        model, ids = transformers.LlamaModel(config), torch.zeros(1, 9, dtype=torch.long)
    try:
        model(ids)
    except RuntimeError:
        pytest.skip("these releases cannot run a Llama on the meta device")
    graph = gw.trace(model, ids, backward=loss_of)
    assert graph.clusters["layers.1"].outputs[0].shape == (1, 9, 16384)
    assert graph.outputs[0].data is graph.outputs[0].grad is None
