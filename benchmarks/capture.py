"""What recording a PyTorch model costs in time and memory, beside a plain pass and the peers."""

import resource
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import graphwidget as gw
from benchmarks import models
from benchmarks.timing import MB, Row, Seconds, alone, both_clocks_row, ratio_row, timings


def loss_of(result: Any) -> Any:
    return result.logits.sum()


def forward_and_backward(model: Any, x: Any) -> Any:
    return torch.autograd.grad(loss_of(model(x)), list(model.parameters()))


class Holder(torch.overrides.TorchFunctionMode):
    """The least that keeping values takes: it holds each result, and builds no graph."""

    def __init__(self) -> None:
        super().__init__()
        self.held: list[Any] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ == "add_":  # The only op of these models that overwrites a result.
            self.held.append(args[0].detach().clone())
        self.held.append(func(*args, **(kwargs or {})))
        return self.held[-1]


def holding(run: Callable[[], Any]) -> Any:
    with Holder() as holder:
        return run(), holder


def summarized(model: Any, x: Any, backward: Any, *, weights: bool) -> gw.Graph:
    """`trace` and the work that it puts off."""
    graph = gw.trace(model, x, backward=backward)
    values = [value for node in graph for value in node.outputs]
    tensors = [t for value in values for t in (value.tensor, value.grad_tensor) if t is not None]
    for tensor in tensors:
        if weights or not tensor.deferred:
            _ = tensor.stats, tensor.preview
    return graph


def speed() -> Iterator[Row]:
    for name, load in models.PRETRAINED.items():
        model, x = load()
        both = partial(forward_and_backward, model, x)
        for title, backward, plain, target in (
            ("values ÷ forward", False, partial(model, x), "≤ 1.3"),
            ("gradients ÷ forward and backward", loss_of, both, "≤ 1.5"),
        ):
            times = timings(
                {
                    "plain": plain,
                    **({} if backward else {"only holding the results": partial(holding, plain)}),
                    "trace": partial(gw.trace, model, x, backward=backward),
                    "with statistics": partial(summarized, model, x, backward, weights=False),
                    "with the weights' too": partial(summarized, model, x, backward, weights=True),
                },
                rounds=21,
            )
            base = times.pop("plain")
            for key, seconds in times.items():
                work = f"{name}, {title}: {key}"
                yield both_clocks_row(work, seconds, base, target if key == "trace" else "")


def _beside_peers(load: Callable[[], models.Case]) -> dict[str, Seconds]:
    import torchlens
    import torchview
    import torchvista.render

    # Its page would otherwise be printed.
    torchvista.render.display = id
    model, x = load()
    draw = partial(torchview.draw_graph, depth=3, expand_nested=True, device="cpu")
    times = timings(
        {
            "plain": partial(model, x),
            "graphwidget": partial(gw.trace, model, x),
            "torchvista": partial(torchvista.trace_model, model, x),
            "torchview": partial(draw, model, input_data=x),
        },
        rounds=5,
    )
    # torchlens leaves torch's functions wrapped, which would slow the others.
    return times | timings({"torchlens": partial(torchlens.trace, model, x)}, rounds=5)


def peers() -> Iterator[Row]:
    for name, load in models.PRETRAINED.items():
        times = alone(_beside_peers, load)
        base = times.pop("plain")
        for tool, seconds in times.items():
            yield both_clocks_row(f"{name}, capture ÷ forward: {tool}", seconds, base)


def peak_bytes() -> int:
    # On Linux, ru_maxrss would include the peak of the parent process.
    if sys.platform == "linux":
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _peak_of(load: Callable[[], Any], backward: bool, max_bytes: int | None) -> tuple[int, str]:
    model, x = load()
    if max_bytes is not None:
        gw.trace(model, x, backward=backward and loss_of, max_bytes=max_bytes)
    elif backward:
        forward_and_backward(model, x)
    else:
        model(x)
    return peak_bytes(), f"{model.name_or_path} {tuple(x.shape)}"


def memory() -> Iterator[Row]:
    for load, backward, max_bytes in (
        (models.resnet, False, 32 * MB),
        (models.gpt2, True, 32 * MB),
        (models.smol, False, 1024 * MB),
        (models.smol, True, 1024 * MB),
    ):
        plain, name = alone(_peak_of, load, backward, None)
        traced, _ = alone(_peak_of, load, backward, max_bytes)
        work = f"Peak memory ÷ (plain + {max_bytes // MB} MiB): {name}"
        work += ", with gradients" if backward else ""
        yield ratio_row(work, traced / MB / 1024, (plain + max_bytes) / MB / 1024, "GiB", "≤ 1.1")
