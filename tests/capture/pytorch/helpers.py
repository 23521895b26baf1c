"""What the PyTorch tests share."""

import graphlib

import numpy as np

from tests.libraries import need

torch = need("torch")
nn = torch.nn


def seeded(build):
    torch.manual_seed(0)
    return build()


def mlp():
    return seeded(lambda: nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)))


def randn(*shape, seed=1, grad=False):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(*shape, generator=generator).requires_grad_(grad)


def assert_equals(array, tensor):
    np.testing.assert_array_equal(array, tensor.detach().numpy(), strict=True)


def assert_close(array, tensor):
    np.testing.assert_allclose(array, tensor.detach().numpy(), rtol=1e-5, atol=1e-6)


def ops(graph):
    return [node.op for node in graph if node.kind == "op"]


def ancestors(value):
    found, pending = set(), [value.producer]
    while pending:
        node = pending.pop()
        if node.name not in found:
            found.add(node.name)
            pending.extend(value.producer for value in node.inputs)
    return found


def installed(model):
    """Everything that a recording could leave behind."""
    tables = [
        table
        for owner in (nn.modules.module, need("torch.optim.optimizer"), *model.modules())
        for name, table in vars(owner).items()
        if "hooks" in name and isinstance(table, dict)
    ]
    return (
        [len(table) for table in tables],
        [len(p._backward_hooks or ()) for p in model.parameters()],
        [len(p._post_accumulate_grad_hooks or ()) for p in model.parameters()],
        torch._C._len_torch_function_stack(),
        torch.overrides.has_torch_function,
        vars(torch.jit.ScriptFunction)["__call__"],
        (torch.Tensor.real, torch.utils.weakref),
        [sorted(vars(module)) for module in model.modules()],
    )


def has_cycle_when_folded(graph):
    """Whether the boxes of any one level form a cycle."""

    def lineage(node):
        boxes = [node]
        while (outer := boxes[-1].cluster if boxes[-1] is node else boxes[-1].parent) is not None:
            boxes.append(outer)
        return boxes[::-1]

    sorter = graphlib.TopologicalSorter()
    for node in graph:
        for value in node.inputs:
            pairs = zip(lineage(node), lineage(value.producer), strict=False)
            sorter.add(*next((a, b) for a, b in pairs if a is not b))
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False
