"""A PyTorch device named "gpu", with storages of its own and a real autograd thread.

Importing it claims PyTorch's one slot for an outside backend, so its tests need a process of their
own. Kernels run on the CPU. It imitates what a recorder can get wrong on a real device:

- Memory is counted, and can run out.
- A `non_blocking` copy to the host arrives only when the host waits for the device.
- An index out of range is a device-side assert: a later call reports it, and then every call fails.
- There is no float64.

It has one stream, and says nothing about speed.
"""

import dataclasses
import math
import weakref

import torch
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend(rename="gpu")

DEVICE = torch.device("gpu:0")
MIB = 1 << 20
_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
aten = torch.ops.aten


@dataclasses.dataclass
class State:
    used: int = 0
    peak: int = 0
    limit: float = math.inf
    waits: int = 0
    in_flight: list = dataclasses.field(default_factory=list)
    # How many more kernels can be launched after an assert, before it is reported.
    report_delay: int = 2
    launches_left: float = math.inf

    def reset(self):
        vars(self).update(vars(State(used=self.used, peak=self.used)))

    @property
    def has_failed(self):
        return self.launches_left != math.inf


state = State()


def synchronize(device=None):
    state.waits += 1
    _deliver()
    if state.has_failed:
        state.launches_left = 0
        _launch()


def _deliver():
    for target, elements in state.in_flight:
        with torch.inference_mode():
            target.copy_(elements)
    state.in_flight.clear()


def _launch():
    state.launches_left -= 1
    if state.launches_left < 0:
        raise RuntimeError("CUDA error: device-side assert triggered")


def _fail():
    """What was queued before the failing kernel still completes."""
    _deliver()
    state.launches_left = min(state.launches_left, state.report_delay)


def _allocate(size):
    if state.used + size > state.limit:
        raise torch.OutOfMemoryError(f"GPU out of memory. Tried to allocate {size} bytes")
    backing = torch.UntypedStorage(max(size, 1))
    storage = torch._C._construct_storage_from_data_pointer(backing.data_ptr(), DEVICE, size)
    storage.backing = backing
    storage.resizable = lambda: True  # As CUDA's are.
    state.used += size
    state.peak = max(state.peak, state.used)
    weakref.finalize(storage, _free, size)
    return storage


def _free(size):
    state.used -= size


def _point_at(tensor, storage, offset, size, stride=()):
    set_ = aten.set_.source_Storage_storage_offset
    return set_.redispatch(_ON_CPU, tensor, storage, offset, size, stride)


def _empty_strided(size, stride, dtype=None, **_):
    if dtype in (torch.float64, torch.complex128):
        raise TypeError("This device has no float64")
    outline = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    tensor = torch._C._acc.create_empty_tensor((0,), outline.dtype)
    return _point_at(tensor, _allocate(outline.untyped_storage().nbytes()), 0, size, stride)


def _empty(size, dtype=None, memory_format=None, **_):
    stride = torch.empty(size, device="meta", memory_format=memory_format).stride()
    return _empty_strided(size, stride, dtype)


def _resize(tensor, size, memory_format=None):
    if list(tensor.shape) == list(size):
        return tensor
    resized = _empty(size, tensor.dtype, memory_format)
    return _point_at(tensor, resized.untyped_storage(), 0, size, resized.stride())


def _backing(item):
    """An argument as the CPU's kernel needs it. A tensor keeps its memory."""
    if isinstance(item, torch.device):
        return torch.device("cpu")
    if not isinstance(item, torch.Tensor) or item.device.type != "gpu":
        return item
    if not item.numel():
        return torch.empty(item.shape, dtype=item.dtype)
    place = item.storage_offset(), item.shape, item.stride()
    backing = torch.empty(0, dtype=item.dtype).set_(item.untyped_storage().backing, *place)
    return backing.conj() if item.is_conj() else backing


def _copy(source, target, non_blocking=False):
    _launch()
    if not target.is_cpu:
        _backing(target).copy_(_backing(source))
        return target
    axes = sorted(range(source.dim()), key=source.stride, reverse=True)
    if not source.permute(axes).is_contiguous() or source.dtype != target.dtype:
        _allocate(target.nbytes)  # CUDA first gathers such a source on the device.
    if not non_blocking:
        synchronize()
        return target.copy_(_backing(source))
    if not state.has_failed:
        state.in_flight.append((target.data, _backing(source).clone()))
    return target


def _run_on_cpu(op, *args, **kwargs):
    _launch()
    if op in (aten._local_scalar_dense.default, aten.equal.default, aten.nonzero.default):
        synchronize()
    owners = {}

    def to_cpu(item):
        backing = _backing(item)
        if isinstance(item, torch.Tensor) and backing is not item:
            owners[id(backing)] = item, backing
        return backing

    def to_device(result):
        if not isinstance(result, torch.Tensor):
            return result
        owner, _ = owners.get(id(result), (None, None))
        if owner is not None and owner.shape == result.shape:
            return owner
        fresh = _empty_strided(result.shape, torch.empty_like(result).stride(), result.dtype)
        _backing(fresh).copy_(result)
        if owner is None:
            return fresh
        return _point_at(owner, fresh.untyped_storage(), 0, fresh.shape, fresh.stride())

    args, kwargs = tree_map(to_cpu, (args, kwargs))
    try:
        result = op(*args, **kwargs)
    except IndexError:
        if op is not aten.index_select.default:
            raise
        _fail()
        result = op(*args[:2], torch.zeros_like(args[2]))
    return tree_map(to_device, result)


def _below_modes(kernel):
    """A real kernel calls nothing that a recorder could hear."""

    def run(*args, **kwargs):
        with torch._C.DisableTorchFunction():
            return kernel(*args, **kwargs)

    return run


def _view_kernel(name):
    return lambda *args: getattr(aten, name).default.redispatch(_ON_CPU, *args)


_KERNELS = {
    "empty.memory_format": _empty,
    "empty_strided": _empty_strided,
    "_copy_from": _copy,
    "set_.source_Storage_storage_offset": _point_at,
    "resize_": _resize,
    **{
        name: _view_kernel(name)
        for name in ("as_strided", "view", "_reshape_alias", "unfold", "view_as_real")
    },
}
_own, _all = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
_all.fallback(_below_modes(_run_on_cpu), "PrivateUse1")
for _name, _kernel in _KERNELS.items():
    _own.impl(_name, _below_modes(_kernel), "PrivateUse1")
torch.gpu.synchronize = synchronize
torch.gpu.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
torch.accelerator.empty_cache = lambda: None
