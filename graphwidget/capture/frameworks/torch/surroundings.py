"""What a second run needs of the first one's thread and devices."""

import weakref
from collections.abc import Callable
from typing import Any

import torch

from graphwidget.capture.core.patching import Patcher
from graphwidget.tensors.torch.compat import unobserved
from graphwidget.tensors.torch.transfers import to_host

_AUTOCAST_DEVICES = ("cpu", "cuda", "xpu", "mps")


def present_modes() -> Callable[[Patcher], None]:
    inference, grad, casts = torch.is_inference_mode_enabled(), torch.is_grad_enabled(), _casts()

    def enter(patcher: Patcher) -> None:
        patcher.enter(torch.inference_mode(inference))
        patcher.enter(torch.enable_grad() if grad else torch.no_grad())
        for device in casts.keys() | _casts().keys():
            patcher.enter(torch.autocast(device, casts.get(device), enabled=device in casts))

    return enter


def _casts() -> dict[str, torch.dtype]:
    devices = filter(torch.amp.is_autocast_available, _AUTOCAST_DEVICES)
    return {d: torch.get_autocast_dtype(d) for d in devices if torch.is_autocast_enabled(d)}


def park(tensor: torch.Tensor, room: int) -> tuple[Callable[[], Any], int] | None:
    """The tensor itself while the user holds it, and after that a copy."""
    with unobserved():
        is_plain = type(tensor) is torch.Tensor and tensor.layout is torch.strided
        if not is_plain or tensor.is_cpu or tensor.is_meta or tensor.is_nested or tensor.grad_fn:
            return None
        original, device, requires_grad = weakref.ref(tensor), tensor.device, tensor.requires_grad
        try:
            copy = to_host(tensor) if tensor.nbytes <= room else None
        except (RuntimeError, MemoryError):  # The device is full, or has failed.
            copy = None
        size = 0 if copy is None else tensor.nbytes

    def fetch() -> Any:
        if (held := original()) is not None or copy is None:
            return held
        with unobserved():
            host = copy.wait()
            return None if host is None else host.to(device).requires_grad_(requires_grad)

    return fetch, size
