"""Whole models with all sizes equal, against second traces with one size changed."""

import io

import numpy as np
import pytest

import graphwidget as gw
from tests.analysis.axes.second_traces import assert_named_rightly, written_out_attention
from tests.capture.pytorch.helpers import nn, randn, seeded, torch
from tests.libraries import need
from tests.suites.test_architectures import tiny_config, transformers

pytestmark = pytest.mark.filterwarnings("ignore")

TEXT_MODELS = {
    "CausalLM": "gpt2 llama opt bloom gpt_neox falcon",
    "MaskedLM": "bert distilbert deberta-v2",
    "Seq2SeqLM": "t5 bart",
}


def text_model(auto, name, heads=4, vocab=16, **options):
    config = tiny_config(name)
    for key in ("num_attention_heads", "num_key_value_heads", "decoder_attention_heads"):
        if hasattr(config, key):
            setattr(config, key, heads)
    config.vocab_size, config.decoder_start_token_id = vocab, 0
    auto = getattr(transformers, f"AutoModelFor{auto}")
    return seeded(lambda: auto.from_config(config, **options)).eval()


def text(batch=4, tokens=4):
    ids = torch.arange(batch * tokens).reshape(batch, tokens) % 14 + 2
    mask = torch.ones_like(ids)
    mask[0, -1] = 0
    return {"input_ids": ids, "attention_mask": mask, "labels": ids.clone()}


@pytest.mark.parametrize(
    ("auto", "name"), [(auto, n) for auto, names in TEXT_MODELS.items() for n in names.split()]
)
def test_language_models(auto, name):
    model = text_model(auto, name, vocab=32)  # As many words as features.
    graph = gw.trace(model, text())
    others = {
        "batch": gw.trace(model, text(batch=5)),
        "token": gw.trace(model, text(tokens=6)),
        "head": gw.trace(text_model(auto, name, heads=2, vocab=32), text()),
        "vocab": gw.trace(text_model(auto, name, vocab=40), text()),
    }
    assert_named_rightly(graph, others)
    assert graph.value_for("logits").axes == ("batch", "token", "vocab")
    assert any("head" in node.output.axes for node in graph)


@pytest.mark.parametrize("name", ["resnet", "convnext", "vit"])
def test_image_models(name):
    config = tiny_config(name)
    config.id2label = dict(enumerate(["ant", "bee", "cat"]))
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    sizes = {"batch": (4, 3, 64, 64), "height": (3, 3, 128, 64), "width": (3, 3, 64, 128)}
    others = {
        key: gw.trace(model, {"pixel_values": randn(*shape)})
        for key, shape in sizes.items()
        if key == "batch" or name != "vit"
    }
    graph = gw.trace(model, {"pixel_values": randn(3, 3, 64, 64)})
    assert_named_rightly(graph, others)
    assert graph.inputs[0].axes == ("batch", "channel", "height", "width")
    assert graph.outputs[0].axes == ("batch", "class")
    assert graph.outputs[0].labels("class") == ["ant", "bee", "cat"]


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("layer", ["LSTM", "GRU", "TransformerEncoderLayer"])
def test_layers_name_their_operands(layer, batch_first):
    model = getattr(nn, layer)(4, 4, batch_first=batch_first)

    def trace(batch, tokens):
        return gw.trace(model, randn(*(batch, tokens)[:: 1 if batch_first else -1], 4))

    assert_named_rightly(trace(4, 4), {"batch": trace(5, 4), "token": trace(4, 6)})


@pytest.mark.parametrize("library", ["numpy", "jax.numpy"])
def test_attention_that_is_written_out(library):
    xp = need(library)
    written_out_attention(xp, xp.asarray)


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids):
        return self.model(input_ids, use_cache=False).logits


def onnx_file(model, ids, **options):
    file = io.BytesIO()
    names = {"input_names": ["input_ids"], "output_names": ["logits"]}
    torch.onnx.export(model, (ids,), file, dynamo=False, **names, **options)
    return need("onnx").load_from_string(file.getvalue())


def test_an_onnx_file():
    model = Logits(text_model("MaskedLM", "bert", attn_implementation="eager"))
    ids = text()["input_ids"]
    symbols = {"input_ids": {0: "batch", 1: "token"}}
    file = onnx_file(model, ids, dynamic_axes=symbols)

    def run(*sizes):
        return gw.from_onnx(file, [text(*sizes)["input_ids"].numpy()])

    assert_named_rightly(run(4, 4), {"batch": run(5, 4), "token": run(4, 6)})
    assert gw.from_onnx(file).outputs[0].axes == ("batch", "token", "vocab")


def test_an_onnx_file_keeps_its_own_names():
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 4), nn.ReLU())
    symbols = {"input_ids": {0: "rows", 1: "steps"}}
    file = onnx_file(model, torch.ones(4, 4).long(), dynamic_axes=symbols)
    assert gw.from_onnx(file).outputs[0].axes == ("rows", "steps", None)
    assert gw.from_onnx(file, [np.ones((4, 4), "int64")]).outputs[0].axes == ("rows", "steps", None)


def test_every_sample_file_has_a_name_or_none_for_each_axis(sample_files):
    suffixes = (".onnx", ".tflite", ".circle", ".mindir", ".json")
    graphs = [gw.load(path) for path in sample_files.glob("*/*") if path.suffix in suffixes]
    assert graphs
    for value in (value for graph in graphs for node in graph for value in node.outputs):
        assert len(value.axes) == len(value.shape or ())


@pytest.mark.parametrize("path", ["mindspore/mlp.mindir", "one/mlp.circle", "onnx/torch_mlp.onnx"])
def test_names_cross_a_model_file(sample_files, path):
    graph = gw.load(sample_files / path)
    graph.name_axes(graph.inputs[0], "row", "feature")
    assert graph.outputs[0].axes == ("row", None)
