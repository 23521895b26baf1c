"""There is no GPU here: its hardware is assumed, and TF32 is imitated by rounding operands."""

import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
precision = need("graphwidget.capture.frameworks.torch.precision")
dispatch = need("torch.utils._python_dispatch")


@pytest.fixture
def matmul_precision():
    yield torch.set_float32_matmul_precision
    torch.set_float32_matmul_precision("highest")


def test_on_a_gpu_each_kind_of_op_follows_its_own_setting(monkeypatch, matmul_precision):
    def in_force():
        kinds = ("conv", "matmul")
        return [k for k in kinds if precision.precision_in_force(k, torch.device("cuda")) == "tf32"]

    monkeypatch.setattr(precision, "_has_tf32", lambda _: True)
    assert in_force() == ["conv"]
    matmul_precision("high")
    assert in_force() == ["conv", "matmul"]
    monkeypatch.setattr(precision, "_has_tf32", lambda _: False)
    assert in_force() == []


@pytest.mark.parametrize("setting", ["highest", "high", "medium"])
def test_on_a_cpu_it_is_noted_only_if_digits_are_lost(matmul_precision, setting):
    x = torch.randn(128, 128)
    matmul_precision(setting)
    g = gw.trace(torch.matmul, (x, x))
    loses_digits = not torch.allclose((x @ x).double(), x.double() @ x.double(), atol=1e-3)
    assert ("fp32_precision" in g["matmul"].attrs) == bool(g.notes) == loses_digits


class Tf32Convolutions(dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.convolution.default:
            args = (*((x.view(torch.int32) & -8192).view(x.dtype) for x in args[:2]), *args[2:])
        return func(*args, **(kwargs or {}))


def test_a_comparison_allows_for_the_noted_precision_even_from_a_file(monkeypatch, tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Conv2d(8, 8, 3, padding=1) for _ in range(6)))
    x = torch.randn(1, 8, 8, 8)
    exact = gw.trace(model, x)
    with Tf32Convolutions():
        unnoted = gw.compare(exact, gw.trace(model, x))
        monkeypatch.setattr(precision, "precision_in_force", lambda *_: "tf32")
        gw.trace(model, x).save(tmp_path / "run.gw")
    assert unnoted.first.op == "conv2d"
    assert "TF32" in repr(unnoted)

    rounded = gw.load(tmp_path / "run.gw")
    assert rounded.notes == ["PyTorch was allowed to compute float32 convolutions on cpu in TF32."]
    result = gw.compare(exact, rounded)
    assert {row.status for row in result.rows} == {"match"}
    assert "In B, 6 float32 ops could compute in TF32" in repr(result)
