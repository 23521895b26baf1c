"""`summary` and `to_pandas`, of graphs, comparisons and views."""

import copy
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.cli import main
from tests.capture.pytorch.helpers import nn, randn, seeded, torch
from tests.libraries import need


class Block(nn.Module):
    def __init__(self, inner=8):
        super().__init__()
        self.up, self.down, self.drop = nn.Linear(4, inner), nn.Linear(inner, 4), nn.Identity()
        self.norm = nn.LayerNorm(4)

    def forward(self, x):
        return self.norm(x + self.drop(self.down(self.up(x).tanh())))


def stack():
    return seeded(lambda: nn.Sequential(*(Block() for _ in range(12)), Block(6)))


X = randn(5, 4)


def cells(summary):
    return [[cell for cell in line.split("  ") if cell] for line in str(summary).splitlines()]


def test_like_blocks_share_a_line():
    model = stack()
    model[12].up.requires_grad_(False)
    graph = gw.trace(model, X)
    lines = [[cell.strip() for cell in line] for line in cells(graph.summary())]
    assert lines[0] == ["Module", "Class", "Output", "Parameters", "Trainable", "FLOPs", "Saved"]
    assert lines[2][:6] == ["0..11", "12 × Block", "[5, 4]", "1,008", "1,008", "7.68 k"]
    assert lines[3][:4] == ["up", "12 × Linear", "[5, 8]", "480"]
    assert lines[7][:5] == ["12", "Block", "[5, 4]", "66", "36"]
    assert lines[13][:4] == ["Total", "Sequential", "1,074", "1,044"]
    assert [row.label for row in graph.summary(1).rows] == ["0..11", "12"]


def test_layers_that_take_turns_in_a_long_list():
    pairs = (layer for _ in range(40) for layer in (nn.Linear(4, 4), nn.ReLU()))
    rows = gw.trace(nn.Sequential(*pairs, nn.Linear(4, 2)), X).summary().rows
    found = [(row.label, row.class_name, row.cost.parameters) for row in rows]
    assert found == [
        ("0,2..78", "40 × Linear", 800),
        ("1,3..79", "40 × ReLU", 0),
        ("80", "Linear", 10),
    ]


def test_it_fits_the_terminal_and_names_stay_text(monkeypatch):
    graph = gw.Graph()
    x = graph.input("x", [1.0])
    for i in range(40):
        with graph.cluster(f"<b>{'long' * 30}\x1b{i}", class_name=f"Kind{i}"), graph.cluster("in"):
            x = graph.op("neg", x, data=[1.0])
    monkeypatch.setenv("COLUMNS", "70")
    text = str(graph.summary())
    assert max(map(len, text.splitlines())) <= 70
    assert "\x1b" not in text
    assert "depth=2 shows the next level" in text
    assert len(graph.summary(2).rows) == 80
    page = ElementTree.fromstring(f"<a>{graph.summary()._repr_html_().replace(chr(27), '')}</a>")
    assert page.find("table/tbody/tr/td").text == f"<b>{'long' * 30}0"
    with pytest.raises(gw.GraphWidgetError, match="depth must be"):
        graph.summary("2")


def test_the_command(tmp_path, capsys):
    graph = gw.trace(stack(), X)
    graph.save(tmp_path / "run.gw")
    assert main([str(tmp_path / "run.gw"), "--summary"]) == 0
    assert capsys.readouterr().out == f"{graph.summary()}\n"


def test_the_module_that_adds_the_error():
    model = stack()
    other = copy.deepcopy(model)
    other[3].down.weight.data *= 1.05
    comparison = gw.compare(gw.trace(model, X), gw.trace(other, X))
    summary = comparison.summary(2)
    rows = {row.part.path: row for row in summary.rows}
    with torch.no_grad():
        a, b = (m[3].down(m[3].up(m[:3](X)).tanh()) for m in (model, other))
    expected = max(
        (a - b).norm() / max(a.norm(), b.norm()),
        (a - b).abs().max() / torch.cat([a, b]).abs().max(),
    )
    assert rows["3.down"].added == pytest.approx(float(expected), rel=1e-4)
    assert rows["2"].error == rows["3.drop"].added == 0
    assert [path for path, row in rows.items() if row.differences] == ["3", "3.down"]
    assert str(summary).startswith(f"Most error is added by 3.down ({expected:.2g}).")
    assert "No module" in str(gw.compare(comparison.a, comparison.a).summary())


@pytest.mark.filterwarnings("ignore")
def test_only_the_quantized_modules_differ():
    model = seeded(lambda: nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)))
    quantized = torch.ao.quantization.quantize_dynamic(model, {nn.Linear})
    rows = gw.compare(gw.trace(model, X), gw.trace(quantized, X)).summary().rows
    assert [row.differences for row in rows] == [("ops",), (), ("ops",)]


def test_a_graph_and_a_comparison_as_frames():
    need("pandas")
    model = stack()
    graph = gw.trace(model, X, backward=lambda y: y[0, 0])
    frame = graph.to_pandas().set_index("name")
    assert len(frame) == sum(len(node.outputs) for node in graph)
    assert frame.loc["tanh", "module"] == "0"
    assert frame.loc["tanh", "mean"] == pytest.approx(model[0].up(X).tanh().mean().item())
    assert frame.loc["tanh", "grad_norm"] == pytest.approx(
        np.linalg.norm(graph["tanh"].output.grad)
    )
    assert frame["flops"].sum() == graph.cost.flops
    assert frame["seconds"].dtype == float

    comparison = gw.compare(graph, gw.trace(model, X * 2))
    frame = comparison.to_pandas()
    assert list(frame["status"]) == [row.status for row in comparison.rows]
    assert frame.set_index("name").loc["input", "error"] == pytest.approx(0.5)


def test_a_history_as_a_frame():
    need("pandas")
    model, losses, ratios = nn.Linear(4, 2), [], []
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with gw.watch(model) as view:
        for _ in range(3):
            optimizer.zero_grad()
            losses.append(model(X).square().mean())
            losses[-1].backward()
            ratios.append(float(0.1 * model.weight.grad.norm() / model.weight.detach().norm()))
            optimizer.step()
    frame = view.to_pandas()
    view.close()
    loss = frame[frame["op"] == "mean"]
    assert list(loss["step"]) == [0, 1, 2]
    assert list(loss["mean"]) == pytest.approx([x.item() for x in losses])
    assert list(frame[frame["name"] == "weight"]["update_ratio"]) == pytest.approx(ratios, rel=1e-3)


def test_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"needs the module 'pandas'"):
        gw.Graph().to_pandas()
