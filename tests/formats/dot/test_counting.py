import contextlib
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given, settings

import graphwidget as gw
from graphwidget.formats.dot import counting, parser, statements
from graphwidget.formats.encoding import text_of
from tests.formats.dot.generated_dot import dot_texts

COUNT = 20_000


def greatest_amounts(text):
    """What the quick count and the parser each report to `check_limit`."""
    found = {module: {"nodes": 0, "edges": 0, "nesting": 0} for module in (counting, statements)}
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(counting, "limits", mock.Mock(nodes=0, edges=0)))
        for module, amounts in found.items():

            def note(field, amount, amounts=amounts):
                amounts[field] = max(amounts[field], amount)

            stack.enter_context(mock.patch.object(module, "check_limit", note))
        parser.parse(text)
    return found.values()


@settings(max_examples=300)
@given(dot_texts())
def test_the_quick_count_never_exceeds_the_parsers(text):
    quick, exact = greatest_amounts(text)
    assert quick["nodes"] <= exact["nodes"]
    assert quick["edges"] <= exact["edges"]


def test_the_quick_count_finds_the_nodes_of_real_files(sample_files):
    for path in [*sample_files.rglob("*.dot"), *sample_files.rglob("*.gv")]:
        quick, exact = greatest_amounts(text_of(path.read_bytes()))
        assert quick["nodes"] == exact["nodes"], path.name
        assert quick["edges"] <= exact["edges"], path.name


@pytest.mark.parametrize(
    ("limit", "statement"),
    [
        ("nodes", "n{0};"),
        ("nodes", "{0} -> {1}\n"),
        ("nodes", '"n {0}" [label="a]\\"b", shape=box]; // c\n'),
        ("nodes", "subgraph cluster_{0} {{ label=x; n{0}:p [label=<<b>]</b>>] }}"),
        ("nodes", "{{}} "),
        ("edges", "a -> b [color=red];"),
    ],
)
def test_text_over_a_limit_is_refused_before_anything_is_built(monkeypatch, limit, statement):
    text = "digraph {" + "".join(statement.format(i, i + 1) for i in range(COUNT + 1)) + "}"
    monkeypatch.setattr(gw.limits, limit, COUNT)
    monkeypatch.setattr(counting, "_BATCH", 100)
    tracemalloc.start()
    try:
        with pytest.raises(gw.GraphWidgetError, match=f"graphwidget.limits.{limit}"):
            gw.from_dot(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * len(text) + 60 * COUNT
