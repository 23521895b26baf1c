"""Architectures of transformers, from tiny random configurations, against a plain run."""

import graphlib

import pytest

import graphwidget as gw
from tests.analysis.diagnose.helpers import alarms
from tests.capture.pytorch.helpers import (
    ancestors,
    assert_equals,
    installed,
    randn,
    seeded,
    torch,
)
from tests.libraries import need

transformers = need("transformers")

pytestmark = pytest.mark.filterwarnings("ignore")

DECODERS = """
    biogpt bloom codegen cohere cohere2 ctrl diffllama falcon gemma gemma2 gemma3_text glm4 gpt2
    gpt_bigcode gpt_neo gpt_neox gptj granite llama mistral mpt nemotron olmo olmo2 openai-gpt opt
    persimmon phi phi3 qwen2 qwen3 smollm3 stablelm starcoder2 xglm xlnet
"""
RECURRENT = "bamba falcon_mamba lfm2 mamba mamba2 recurrent_gemma rwkv"
MIXTURES = """
    dbrx deepseek_v2 deepseek_v3 ernie4_5_moe glm4_moe gpt_oss granitemoe hunyuan_v1_moe jamba
    jetmoe llama4_text minimax mixtral olmoe phimoe qwen2_moe qwen3_moe qwen3_next
"""
ENCODERS = """
    albert bert big_bird convbert deberta deberta-v2 distilbert electra ernie esm flaubert fnet
    funnel ibert layoutlm longformer luke megatron-bert mobilebert modernbert mpnet nystromformer
    rembert roberta roformer squeezebert xlm yoso
"""
TRANSLATORS = """
    bart blenderbot fsmt led longt5 m2m_100 marian mbart mt5 nllb-moe pegasus pegasus_x
    switch_transformers t5 umt5
"""
VISION = """
    beit bit convnext convnextv2 cvt deit dinov2 focalnet mobilenet_v1 mobilenet_v2 mobilevit
    poolformer pvt regnet resnet segformer swin swinv2 vit
"""
SPEECH = "data2vec-audio hubert sew wav2vec2 wav2vec2-conformer wavlm"

# Each configuration takes those of these settings that it has.
SIZES = {
    32: "hidden_size d_model n_embd dim emb_dim embedding_size word_embed_proj_dim lru_width "
    "attention_hidden_size input_embedding_size output_embedding_size entity_emb_size "
    "true_hidden_size intra_bottleneck_size",
    48: "intermediate_size d_ff dff d_inner ffn_dim hidden_dim encoder_ffn_dim decoder_ffn_dim "
    "intermediate_size_mlp",
    16: "moe_intermediate_size shared_expert_intermediate_size kv_lora_rank q_lora_rank",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers "
    "num_decoder_layers num_experts_per_tok moe_k moe_topk",
    4: "num_attention_heads n_head n_heads num_heads attention_heads encoder_attention_heads "
    "decoder_attention_heads num_key_value_heads num_experts num_local_experts n_routed_experts "
    "moe_num_experts rotary_dim attention_window state_size",
    8: "head_dim d_head d_kv kv_channels qk_rope_head_dim qk_nope_head_dim v_head_dim",
    64: "vocab_size src_vocab_size tgt_vocab_size decoder_vocab_size entity_vocab_size "
    "max_position_embeddings n_positions image_size",
    1: "pad_token_id decoder_start_token_id n_group topk_group first_k_dense_replace",
    0: "layerdrop encoder_layerdrop decoder_layerdrop bos_token_id eos_token_id",
}
STAGES = {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]}
WINDOWS = {"embed_dim": 8, "depths": [2, 1], "num_heads": [1, 2], "window_size": 4}
WAVES = {
    "conv_dim": [8, 8],
    "conv_kernel": [4, 3],
    "conv_stride": [2, 2],
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
    "mask_time_length": 2,
    "pad_token_id": 0,
}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 4}
SPARSE = {"encoder_sparse_step": 2, "decoder_sparse_step": 2}
OWN_SETTINGS = {
    "bamba": {**MAMBA, "attn_layer_indices": [1]},
    # Otherwise its first call replaces its own attention layers, as the sequences are short.
    "big_bird": {"attention_type": "original_full"},
    "bit": {**STAGES, "num_groups": 2},
    "cvt": {"embed_dim": [8, 8, 8], "depth": [1, 2, 3], "num_heads": [1, 1, 2]},
    "dbrx": {
        "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0},
        "ffn_config": {"ffn_hidden_size": 32, "moe_num_experts": 4, "moe_top_k": 2},
    },
    "deit": {"architectures": ["DeiTForImageClassification"]},
    "focalnet": {**STAGES, "embed_dim": 8, "hidden_sizes": [8, 16, 32, 64]},
    "funnel": {"block_sizes": [1, 1]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "mamba2": {"num_heads": 8, "n_groups": 1, "chunk_size": 4},
    "mobilenet_v1": {"depth_multiplier": 0.1},
    "mobilenet_v2": {"depth_multiplier": 0.1},
    "mobilevit": {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [8] * 7},
    "nllb-moe": SPARSE,
    "qwen3_next": {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 4,
        "linear_value_head_dim": 4,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    },
    "recurrent_gemma": {"num_hidden_layers": 3},
    "regnet": {**STAGES, "groups_width": 4},
    "swin": WINDOWS,
    "swinv2": WINDOWS,
    "switch_transformers": {"num_sparse_encoder_layers": 1, "num_sparse_decoder_layers": 1},
    **dict.fromkeys(("convnext", "convnextv2", "poolformer", "resnet"), STAGES),
    **{name: {**STAGES, "num_attention_heads": [1, 1, 2, 2]} for name in ("pvt", "segformer")},
    **dict.fromkeys(SPEECH.split(), WAVES),
}

IDS = torch.tensor([[5, 9, 2, 7, 30, 11, 4, 8], [6, 3, 40, 12, 9, 7, 1, 1]])
TEXT = {"input_ids": IDS, "attention_mask": IDS.ne(1).long(), "labels": IDS}
IMAGES = {"pixel_values": randn(2, 3, 64, 64), "labels": torch.tensor([0, 1])}
SOUND = {"input_values": randn(2, 80), "labels": IDS[:, :3]}
FAMILIES = [
    ("AutoModelForCausalLM", DECODERS + RECURRENT + MIXTURES, TEXT),
    ("AutoModelForMaskedLM", ENCODERS, TEXT),
    ("AutoModelForSeq2SeqLM", TRANSLATORS, {**TEXT, "decoder_input_ids": IDS}),
    ("AutoModelForImageClassification", VISION, IMAGES),
    ("AutoModelForCTC", SPEECH, SOUND),
]


def tiny_config(name):
    defaults = transformers.AutoConfig.for_model(name).to_dict()
    settings = {
        key: float(size) if isinstance(defaults[key], float) else size
        for size, keys in SIZES.items()
        for key in keys.split()
        if key in defaults and not isinstance(defaults[key], list)
    }
    return transformers.AutoConfig.for_model(name, **{**settings, **OWN_SETTINGS.get(name, {})})


def marks(model):
    state = {name: tensor.tolist() for name, tensor in model.state_dict().items()}
    flags = [(weight.grad, weight.requires_grad) for weight in model.parameters()]
    modes = [module.training for module in model.modules()]
    return state, flags, modes, installed(model)[:-1], torch.get_rng_state().tolist()


def assert_no_cycle_when_folded(graph, depth):
    def box(node):
        around = node.cluster.lineage() if node.cluster else []
        return next((c for c in around if len(c.lineage()) == depth), node)

    sorter = graphlib.TopologicalSorter()
    for node in graph:
        sorter.add(box(node), *{box(value.producer) for value in node.inputs} - {box(node)})
    sorter.prepare()


@pytest.mark.parametrize(
    ("auto", "name", "inputs"),
    [
        pytest.param(auto, name, inputs, id=name)
        for auto, names, inputs in FAMILIES
        for name in names.split()
    ],
)
def test_architecture(auto, name, inputs):
    model = seeded(lambda: getattr(transformers, auto).from_config(tiny_config(name))).train()
    before = marks(model)
    graph, again = (gw.trace(model, kwargs=inputs, backward=lambda y: y.loss) for _ in range(2))
    assert marks(model) == before

    result = model(**inputs)
    result.loss.backward()
    assert result.loss.isfinite()
    outputs = dict(zip(graph.output_names, graph.outputs, strict=True))
    assert_equals(outputs["loss"].data, result.loss)
    assert_equals(outputs["logits"].data, result.logits)
    reached = ancestors(outputs["loss"])
    assert {next(iter(inputs)), "labels"} & reached
    aliases = {}
    for path, weight in model.named_parameters(remove_duplicate=False):
        aliases.setdefault(weight, []).append(path)
    for weight, paths in aliases.items():
        if weight.grad is not None:
            [path] = reached.intersection(paths)
            assert_equals(graph[path].output.grad, weight.grad)

    assert graph.find_nonfinite() is None
    findings = alarms(graph.diagnose())
    if name == "mobilevit":  # At this width, its gradients do vanish.
        assert next(model.parameters()).grad.norm() < 1e-7
        assert [finding.rule for finding in findings] == ["vanishing-gradient"]
    else:
        assert not findings
    for depth in range(1, max(len(c.lineage()) for c in graph.clusters.values()) + 1):
        assert_no_cycle_when_folded(graph, depth)
    comparison = gw.compare(graph, again)
    assert comparison.first is None
    assert not comparison.worst()
    assert {row.status for row in comparison.rows} <= {"match", "not compared"}
