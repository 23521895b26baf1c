"""The time of ops on PyTorch's devices, forward and backward."""

from collections.abc import Sequence
from typing import Any

import torch

from graphwidget.capture.core.stopwatch import Clock, Stopwatch
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node


class _DeviceClock(Clock):
    """A kernel runs after its call has returned, so the host's clock would time the launch."""

    def __init__(self, device: torch.device) -> None:
        self._backend, self._device = getattr(torch, device.type), device

    def mark(self) -> Any:
        event = self._backend.Event(enable_timing=True)
        event.record(self._backend.current_stream(self._device))
        return event

    def seconds(self, start: Any, end: Any) -> float:
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000


def clock_for(tensors: Sequence[torch.Tensor]) -> Clock:
    devices = {tensor.device for tensor in tensors if not tensor.is_cpu}
    if not devices:
        return Clock()
    if len(devices) == 1 and (device := next(iter(devices))).type in ("cuda", "xpu"):
        return _DeviceClock(device)
    raise GraphWidgetError(
        "profile times a call on the CPU or on one CUDA or XPU device, and this one uses "
        f"{', '.join(sorted(map(str, devices)))}."
    )


def time_node(stopwatch: Stopwatch, node: Any, owner: Node) -> list[Any]:
    """Add an autograd node's time to that of the op that made it. Hook it after all others."""
    starts: list[Any] = []

    def stop(*_: Any) -> None:
        stopwatch.end_backward(owner, starts.pop())

    def start(_: Any) -> None:
        stopwatch.note_hook()
        starts.append(stopwatch.clock.mark())

    return [node.register_prehook(start), node.register_hook(stop)]
