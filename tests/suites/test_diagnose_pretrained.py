"""Pretrained models raise no alarm, probes included."""

import pytest

import graphwidget as gw
from tests.analysis.diagnose.helpers import F, alarms, randn, torch
from tests.libraries import need

transformers = need("transformers")


def test_distilgpt2_with_a_padded_batch():
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, pad_token="<|endoftext|>")
    batch = tokenizer(["The quick brown fox jumps", "Paris is"], padding=True, return_tensors="pt")
    inputs = {**batch, "labels": batch.input_ids}
    assert gw.trace(model, inputs, backward=lambda y: y.loss).diagnose() == []
    findings = gw.trace(model, batch).diagnose(probe=True, causal=True)
    assert findings == []
    assert not {"mixed-batch", "future-leak"} & findings.unchecked.keys()


@pytest.mark.parametrize("training", [False, True])
def test_resnet_50(training):
    load = transformers.AutoModelForImageClassification.from_pretrained
    model = load("microsoft/resnet-50").train(training)
    images = F.interpolate(randn(2, 3, 8, 8), 96, mode="bilinear")
    inputs = {"pixel_values": images, "labels": torch.tensor([1, 2])}
    findings = gw.trace(model, inputs, backward=lambda y: y.loss).diagnose(probe=training)
    assert not alarms(findings)
    assert ("mixed-batch" in findings.unchecked) is not training
