"""Notes where PyTorch is allowed to compute a float32 product with fewer digits."""

from functools import cache
from typing import Any

import torch

from graphwidget.model import Node, graph_of

_KINDS = {
    op: kind
    for kind, ops in {
        "conv": "conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d "
        "conv_transpose3d",
        "rnn": "lstm gru rnn_tanh rnn_relu",
        "matmul": "matmul rmatmul mm bmm addmm addmm_ addbmm addbmm_ baddbmm baddbmm_ linear "
        "bilinear einsum tensordot multi_dot scaled_dot_product_attention "
        "multi_head_attention_forward lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell",
    }.items()
    for op in ops.split()
}
_PLURALS = {"conv": "convolutions", "rnn": "recurrent layers", "matmul": "matrix products"}
_NAMES = {"tf32": "TF32", "bf16": "bfloat16"}


def note_precision(node: Node, result: Any) -> None:
    """Call where `unobserved` holds, with an op that has just run and its first result."""
    kind = _KINDS.get(node.op)
    if kind is None or result.dtype is not torch.float32:
        return
    precision = precision_in_force(kind, result.device)
    if precision in _NAMES:
        node.editor.update_attributes(node, {"fp32_precision": precision})
        note = (
            f"PyTorch was allowed to compute float32 {_PLURALS[kind]} on {result.device.type} "
            f"in {_NAMES[precision]}."
        )
        if note not in graph_of(node).notes:
            graph_of(node).notes.append(note)


def precision_in_force(kind: str, device: torch.device) -> str | None:
    """PyTorch's name for the precision, if the device has hardware for it."""
    if device.type == "cuda":
        return _cuda_setting(kind) if _has_tf32(device) else None
    if device.type == "cpu" and kind != "rnn" and torch.backends.mkldnn.enabled:
        setting = _cpu_setting(kind)
        return setting if setting in _NAMES and _cpu_obeys(kind, setting) else None
    return None


def _cuda_setting(kind: str) -> str | None:
    # Without cuDNN, convolutions and recurrent layers are made of matrix products.
    in_cudnn = kind != "matmul" and torch.backends.cudnn.enabled
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    # Reading `allow_tf32` raises once the user has set its successor, new in PyTorch 2.9.
    if hasattr(cudnn, "conv"):
        return str((getattr(cudnn, kind) if in_cudnn else matmul).fp32_precision)
    return "tf32" if (cudnn if in_cudnn else matmul).allow_tf32 else None


def _cpu_setting(kind: str) -> str | None:
    if (settings := getattr(torch.backends.mkldnn, kind, None)) is not None:
        return str(settings.fp32_precision)
    return "bf16" if kind == "matmul" and torch.get_float32_matmul_precision() == "medium" else None


@cache
def _has_tf32(device: torch.device) -> bool:
    return bool(torch.cuda.get_device_capability(device) >= (8, 0))


@cache
def _cpu_obeys(kind: str, setting: str) -> bool:
    """Most CPUs ignore the setting, and no public function tells which. One small product does."""
    with torch.autocast("cpu", enabled=False):
        x = torch.full((2, 64, 8, 8), 1 + 2**-14, dtype=torch.float32, device="cpu")
        identity = torch.eye(64, dtype=torch.float32, device="cpu")
        if kind == "conv":
            same = torch.nn.functional.conv2d(x, identity[..., None, None])
        else:
            same = (x.view(-1, 64) @ identity).view_as(x)
        return not torch.equal(same, x)
