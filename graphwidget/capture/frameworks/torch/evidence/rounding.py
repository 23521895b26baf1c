"""How much of an update was lost to rounding, judged from a sample of a weight's elements."""

import torch

from graphwidget.tensors.torch.arrays import has_numbers, local_part
from graphwidget.tensors.torch.compat import unobserved
from graphwidget.tensors.torch.transfers import HostCopy, to_host

_ELEMENTS = 1024


class RoundingSample:
    """It waits for no device until it is read. Make and fill it where `unobserved` holds."""

    def __init__(self, weight: torch.Tensor) -> None:
        assert weight.grad is not None
        self._before, self._grad = _sample(weight), _sample(weight.grad)
        self._after: HostCopy | None = None

    @staticmethod
    def fits(weight: torch.Tensor) -> bool:
        if weight.dtype not in (torch.float16, torch.bfloat16) or weight.grad is None:
            return False
        return not weight.grad.is_sparse and has_numbers(local_part(weight)) and weight.numel() > 0

    def take_result(self, weight: torch.Tensor) -> None:
        self._after = _sample(weight)

    def unchanged_share(self) -> float | None:
        """Weighted by the gradient, since an element that has none is not meant to move."""
        with unobserved():
            before, grad = self._before.wait(), self._grad.wait()
            after = self._after and self._after.wait()
            if before is None or grad is None or after is None:
                return None
            size = grad.double().abs()
            total = float(size.sum())
            return float(size[before == after].sum()) / total if 0 < total < torch.inf else None


def _sample(tensor: torch.Tensor) -> HostCopy:
    """Every few rows and columns, by position: a gradient's strides may not be its weight's."""
    local = local_part(tensor).detach()
    steps = [1] * local.dim()
    counts = list(local.shape)
    while counts and torch.Size(counts).numel() > _ELEMENTS:
        axis = counts.index(max(counts))
        steps[axis] *= 2
        counts[axis] = (counts[axis] + 1) // 2
    return to_host(local[tuple(slice(None, None, step) for step in steps)])
