"""Words and classes along axes, and what keeps them."""

import copy
import pickle

import pytest

import graphwidget as gw
from tests.analysis.axes.test_models import text_model, transformers
from tests.capture.pytorch.helpers import nn, randn, torch
from tests.libraries import need

_PLAIN = "the cat sat on a mat dog ran far away up in it is"
WORDS = ["<pad>", "<b>$x$</b>", *_PLAIN.split()]
IDS = torch.tensor([[2, 3, 4, 5], [6, 8, 9, 1]])
FIRST, SECOND = ([WORDS[i] for i in row] for row in IDS)


class Tokenizer:
    def __init__(self):
        self.decoded = []

    def __len__(self):
        return len(WORDS)

    def decode(self, token):
        self.decoded.append(token)
        return WORDS[token]


@pytest.fixture(scope="module")
def model():
    return text_model("CausalLM", "gpt2", attn_implementation="eager")


@pytest.fixture
def graph(model):
    return gw.trace(model, {"input_ids": IDS, "attention_mask": IDS > 0}, tokenizer=Tokenizer())


def assert_labelled(graph):
    logits = graph.value_for("logits")
    assert logits.axes == ("batch", "token", "vocab")
    assert [logits.labels("token", sample=i) for i in (0, 1)] == [FIRST, SECOND]
    assert logits.labels(-1) == WORDS


def test_each_sample_has_its_own_words(graph):
    assert_labelled(graph)
    assert graph.outputs[0].labels("token") is None
    assert graph["attention_mask"].output.labels(1, sample=1) == SECOND
    assert graph.find("addmm")[0].output.labels("batch*token") == FIRST + SECOND
    weights = graph.find("softmax")[0].output
    assert weights.axes == ("batch", "head", "token", "token")
    assert weights.labels(2, sample=1) == weights.labels(3, sample=1) == SECOND


def test_labels_follow_slices_and_the_cache(model):
    def run(input_ids):
        first = model(input_ids[:, :3])
        last = model(input_ids[:, 3:], past_key_values=first.past_key_values)
        return first.logits[1, 1:, 2:5], last.logits

    graph = gw.trace(run, IDS, tokenizer=Tokenizer())
    assert graph.outputs[0].labels(0) == SECOND[1:3]
    weights = graph.find("softmax")[-1].output
    assert (weights.labels(2, sample=0), weights.labels(3, sample=0)) == (FIRST[3:], FIRST)


def test_a_slice_of_the_vocabulary(model):
    graph = gw.trace(lambda ids: model(ids).logits[:, -1, 2:5], IDS, tokenizer=Tokenizer())
    assert graph.outputs[0].labels(1) == WORDS[2:5]


def test_cross_attention_has_both_texts():
    model = text_model("Seq2SeqLM", "t5", attn_implementation="eager")
    graph = gw.trace(
        model, {"input_ids": IDS[:1], "decoder_input_ids": IDS[1:]}, tokenizer=Tokenizer()
    )
    weights = graph.find("softmax")[-1].output
    assert (weights.labels(2), weights.labels(3)) == (SECOND, FIRST)
    with pytest.raises(gw.GraphWidgetError, match="both named 'token'"):
        weights.labels("token")


def test_only_what_is_read_is_decoded(model):
    tokenizer = Tokenizer()
    logits = gw.trace(model, IDS[:1], tokenizer=tokenizer).outputs[0]
    assert logits.axes[1] == "token"
    assert not tokenizer.decoded
    assert logits.labels(1) == FIRST
    assert tokenizer.decoded == IDS[0].tolist()


def test_a_tokenizers_output_is_enough(model):
    tokenizers = need("tokenizers")
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner)
    batch = tokenizer("the cat sat", return_tensors="pt", return_token_type_ids=False)
    logits = gw.trace(model, batch).outputs[0]
    assert (logits.labels("token"), logits.labels("vocab")) == (["the", "cat", "sat"], None)
    assert gw.trace(model, batch, tokenizer=tokenizer).outputs[0].labels("vocab") == WORDS


def test_files_copies_and_comparisons_keep_them(graph, tmp_path):
    graph.name_axes("transformer.h.0", None, None, "feature", labels={"feature": range(32)})
    graph.save(tmp_path / "run.gw")
    loaded = gw.load(tmp_path / "run.gw")
    compared = gw.compare(graph, loaded)
    fused = graph.fuse(lambda node: node.op == "add")
    for twin in (compared.b, fused, copy.deepcopy(graph), pickle.loads(pickle.dumps(graph))):
        assert_labelled(twin)
        assert twin["layer_norm_2"].output.labels("feature") == [str(i) for i in range(32)]


def test_positions_do_not_pass_for_words_in_a_subgraph(graph):
    lookup = graph.find("embedding", "transformer.wpe")
    assert graph.subgraph(lookup).outputs[0].labels(1) is None


def test_record(model):
    with gw.record(model, tokenizer=Tokenizer()) as graph:
        model(IDS)
    assert_labelled(graph)


def test_each_watched_step_has_its_words_and_the_given_names():
    model = text_model("CausalLM", "gpt2")
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with gw.watch(model, tokenizer=Tokenizer()) as view:
        for step, ids in enumerate((IDS[:1], IDS[1:], IDS)):
            model(ids, labels=ids).loss.backward()
            optimizer.step()
            if step == 1:
                assert view.graph.value_for("logits").labels(1) == SECOND
                labels = {"row": ["mine"], "feature": range(32)}
                view.graph.name_axes("embedding", "row", None, "feature", labels=labels)
    embedded = view.graph["embedding"].output
    assert embedded.axes == ("row", "token", "feature")
    assert embedded.labels("row") is None
    assert embedded.labels("feature")[31] == "31"
    view.close()


def test_given_names_spread_both_ways_and_can_be_replaced():
    graph = gw.trace(nn.Sequential(nn.Linear(3, 3), nn.ReLU()), randn(3, 3))
    assert graph.outputs[0].axes == (None, None)
    graph.name_axes("1", "row", "kind", labels={"kind": ["x", "y", "z"]})
    assert graph.inputs[0].axes == ("row", None)
    assert graph["0.weight"].output.axes == ("kind", None)
    assert graph["0.bias"].output.labels(0) == ["x", "y", "z"]
    graph.name_axes("1", None, None)
    assert graph.inputs[0].axes == (None, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("g.name_axes('x', 'a')", r"float32\[2, 3\], so it needs 2 names, not 1"),
        ("g.name_axes('x', 'a', 1)", "string or None, got 1"),
        ("g.name_axes('xx', 'a', 'b')", "Did you mean 'x'"),
        ("g.name_axes('x', 'a', 'b', labels={'b': ['u']})", "3 positions, but got 1 label"),
        ("g.name_axes('x', 'a', 'b', labels={'c': []})", "'c', which is none of the names"),
        ("g.name_axes('x', 'a', 'b', labels={'b': 'uvw'})", "sequence of strings, got str"),
        ("g.name_axes('x', 'a', 'b', labels=['u', 'v'])", "must map"),
        ("g.inputs[0].labels(2)", "has 2 axes, so 2 is out of range"),
        ("g.inputs[0].labels('token')", "no axis 'token'"),
        ("g.inputs[0].labels(0, sample=0)", "no axis 'batch'"),
        ("gw.trace(abs, torch.ones(1), tokenizer='gpt2')", "must have a method decode"),
    ],
)
def test_mistakes_are_explained(call, message):
    graph = gw.trace(lambda x: x + 1, randn(2, 3))
    with pytest.raises(gw.GraphWidgetError, match=message):
        eval(call, globals(), {"g": graph})
    assert graph.inputs[0].axes == (None, None)
