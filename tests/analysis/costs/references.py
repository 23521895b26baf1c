"""PyTorch's own answers for FLOPs and saved bytes."""

from tests.capture.pytorch.helpers import torch
from tests.libraries import need


def counted_flops(run):
    """With attention written out, since the counter has no formula for the CPU's kernel."""
    attention, counter = need("torch.nn.attention"), need("torch.utils.flop_counter")
    with (
        attention.sdpa_kernel(attention.SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False),
        counter.FlopCounterMode(display=False) as mode,
    ):
        run()
    return mode.get_total_flops()


def hooked_bytes(run, weights=()):
    storages = {}

    def pack(tensor):
        storages[id(tensor.untyped_storage())] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        run()
    for weight in weights:
        storages.pop(id(weight.untyped_storage()), None)
    return sum(storage.nbytes() for storage in storages.values())
