"""The part of a storage that a tensor covers."""

from typing import Any, NamedTuple

import torch

from graphwidget.capture.core.write_log import Extent


class Region(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    dtype: Any

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Region":
        return cls(tensor.shape, tensor.stride(), int(tensor.storage_offset()), tensor.dtype)

    def within(self, storage: Any) -> Any:
        """The tensor that covers this region of `storage`."""
        empty = torch.empty(0, dtype=self.dtype, device=storage.device)
        return empty.set_(storage, self.offset, self.shape, self.stride)

    def end(self) -> int:
        """The byte after the last one covered."""
        last = sum((size - 1) * step for size, step in zip(self.shape, self.stride, strict=True))
        return int((self.offset + last + 1) * self.dtype.itemsize)

    def is_contiguous(self) -> bool:
        count = 1
        for size, step in zip(reversed(self.shape), reversed(self.stride), strict=True):
            if size != 1 and step != count:
                return False
            count *= size
        return True

    def repeats_elements(self) -> bool:
        return any(
            size > 1 and not step for size, step in zip(self.shape, self.stride, strict=True)
        )

    def once(self) -> "Region":
        """Without the repeats of an expanded axis, which PyTorch refuses to copy into."""
        axes = zip(self.shape, self.stride, strict=True)
        return self._replace(shape=tuple(size if step else min(size, 1) for size, step in axes))

    def extent(self) -> Extent:
        size = self.dtype.itemsize
        strides = tuple(step * size for step in self.stride)
        return Extent(self.offset * size, tuple(self.shape), strides, size)


def cut(grad: torch.Tensor, base: Region, view: Region, only: Region | None = None) -> Any:
    """The part of a base's gradient that `view` covers; zero outside `only`, if that is given."""
    if only is None and grad.stride() == base.stride and grad.storage_offset() == base.offset:
        return view.within(grad.untyped_storage())
    if only is None and _is_reshape(base, view):
        return grad.reshape(view.shape)
    storage = torch.zeros(base.end(), dtype=torch.uint8, device=grad.device).untyped_storage()
    if only is None:
        base.within(storage).copy_(grad)
    else:
        only.once().within(storage).copy_(cut(grad, base, only.once()))
    return view.within(storage)


def _is_reshape(base: Region, view: Region) -> bool:
    same_bytes = (base.offset, base.dtype, base.end()) == (view.offset, view.dtype, view.end())
    return same_bytes and base.is_contiguous() and view.is_contiguous()
