"""Every op of PyTorch's own test suite, traced: its values, gradients, edges and view."""

import copy
import itertools

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import ancestors, torch
from tests.libraries import need

need("expecttest")
op_db = need("torch.testing._internal.common_methods_invocations").op_db
pytree = need("torch.utils._pytree")

pytestmark = pytest.mark.filterwarnings("ignore")

SAMPLES_SEEN, SAMPLES_TRACED = 40, 4
DTYPES = (torch.float32, torch.complex64, torch.int64, torch.bool)


def samples_of(op, in_place):
    supported = op.supported_dtypes("cpu")
    dtype = next((dtype for dtype in DTYPES if dtype in supported), None)
    if in_place and op.name == "float_power":  # Its result is always a double.
        dtype = torch.float64
    has_derivative = op.supports_inplace_autograd if in_place else op.supports_autograd
    differentiable = has_derivative and dtype in op.supported_backward_dtypes("cpu")
    samples = op.sample_inputs("cpu", dtype, requires_grad=differentiable)
    usable = (sample for sample in samples if not (in_place and sample.broadcasts_input))
    # This driver of `lstsq` gives other bits from one plain call to the next.
    usable = (sample for sample in usable if sample.kwargs.get("driver") != "gelsy")
    samples = list(itertools.islice(usable, SAMPLES_SEEN))
    return samples[:: -max(1, len(samples) // SAMPLES_TRACED)][:SAMPLES_TRACED]


def as_function(variant, sample, *, in_place):
    """A function from the sample's tensors to the list of the op's, and those tensors."""
    leaves, layout = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    # A tensor may be given twice.
    tensors = {id(leaf): leaf for leaf in leaves if isinstance(leaf, torch.Tensor)}

    def call(*given):
        stand_ins = dict(zip(tensors, given, strict=True))
        first, args, kwargs = pytree.tree_unflatten(
            [stand_ins.get(id(leaf), leaf) for leaf in leaves], layout
        )
        torch.manual_seed(0)
        result = variant(first.clone() if in_place else first, *args, **kwargs)
        return [leaf for leaf in pytree.tree_leaves(result) if isinstance(leaf, torch.Tensor)]

    return call, list(tensors.values())


def fresh(tensors):
    """Copies with the same strides, and the same storage around them."""
    return tuple(
        (copy.deepcopy if t.layout is torch.strided else torch.clone)(t.detach()).requires_grad_(
            t.requires_grad
        )
        for t in tensors
    )


def loss_of(results):
    total = 0
    for result in results:
        if result.requires_grad:
            dense = result.to_dense()
            real = torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense
            total = total + (real.reshape(-1) * torch.linspace(0.5, 2, real.numel())).sum()
    return total


def as_array(tensor):
    if tensor.dtype is torch.complex32:
        tensor = tensor.to(torch.complex64)
    elif tensor.dtype is torch.bfloat16 or (tensor.is_floating_point() and tensor.itemsize == 1):
        tensor = tensor.float()
    return tensor.detach().to_dense().numpy(force=True)


def assert_same(array, tensor, what):
    assert array is not None, what
    np.testing.assert_array_equal(array, as_array(tensor), err_msg=what, strict=True)


def check(op, variant, sample, *, in_place):
    call, tensors = as_function(variant, sample, in_place=in_place)
    plain, traced = fresh(tensors), fresh(tensors)
    results = call(*plain)
    backward = any(result.requires_grad for result in results)
    if backward:
        loss_of(results).backward()
    graph = gw.trace(call, traced, backward=backward and loss_of) if tensors else None
    if graph is None:
        with gw.record() as graph:
            call()

    for given, original in zip(traced, tensors, strict=True):
        assert_same(as_array(given), original, "an argument afterwards")
        assert given.grad is None
    for value, original, tensor in zip(graph.inputs, tensors, plain, strict=bool(tensors)):
        assert_same(value.data, original, f"input {value.name}")
        if tensor.grad is not None:
            assert_same(value.grad, tensor.grad, f"the gradient of {value.name}")

    outputs = graph.outputs[: len(results)] if tensors else graph.outputs[-len(results) :]
    for value, result in zip(outputs, results, strict=True):
        assert value.shape == result.shape
        if not op.has_nondeterministic_output:
            assert_same(value.data, result, f"output {value.name}")

    reached = set().union(*map(ancestors, outputs))
    for value, tensor in zip(graph.inputs, plain, strict=bool(tensors)):
        is_handed_back = all(output.producer.kind == "input" for output in outputs)
        if tensor.grad is not None or not is_handed_back:
            assert value.name in reached, f"no edge from {value.name}"

    view = gw.GraphView(graph, color_by="grad")
    assert view.get_state()["_numbers"]
    view.close()


def cases():
    for op in op_db:
        # The jiterator compiles CUDA kernels.
        if op.supported_dtypes("cpu") and not op.name.startswith("jiterator"):
            yield pytest.param(op, False, id=op.full_name)
            # An op in place gets a clone, which lacks the storage that partial views reach into.
            if op.inplace_variant is not None and op.variant_test_name != "partial_views":
                yield pytest.param(op, True, id=f"{op.full_name} in place")


@pytest.mark.parametrize(("op", "in_place"), list(cases()))
def test_op(op, in_place):
    samples = samples_of(op, in_place)
    assert samples
    for sample in samples:
        check(op, op.inplace_variant if in_place else op.op, sample, in_place=in_place)
