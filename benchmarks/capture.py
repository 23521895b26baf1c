"""What recording a PyTorch model costs: `python -m benchmarks.capture [PART ...]`.

Contenders take turns in one process, on one thread, and each figure is a ratio of medians of CPU
time. Each memory figure comes from a process of its own.
"""

import gc
import importlib.util
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import psutil
import torch
import transformers
from torch import nn

import graphwidget as gw

Row = tuple[str, str, str]
"""Work, figure, target."""

ROUNDS = 11
MB = 1 << 20


def medians(contenders: dict[str, Callable[[], Any]], rounds: int = ROUNDS) -> dict[str, float]:
    """The first round only warms up. Freeing a result is not timed, for any contender."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            gc.collect()
            start = time.process_time()
            result = work()
            times[name].append(time.process_time() - start)
            del result
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def gpt2() -> tuple[Any, Any]:
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    model.config.use_cache = False
    return model, torch.randint(50_000, (1, 32))


def resnet() -> tuple[Any, Any]:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, torch.randn(1, 3, 224, 224)


MODELS = {"GPT-2 small 1 × 32": gpt2, "ResNet-50 1 × 224²": resnet}


def loss_of(result: Any) -> Any:
    return result.logits.sum()


def forward_and_backward(model: Any, x: Any) -> Any:
    return torch.autograd.grad(loss_of(model(x)), list(model.parameters()))


def summarized(model: Any, x: Any, backward: Any, *, weights: bool) -> gw.Graph:
    """`trace` and the work that it puts off."""
    graph = gw.trace(model, x, backward=backward)
    values = [value for node in graph for value in node.outputs]
    tensors = [t for value in values for t in (value._tensor, value._grad_tensor) if t is not None]
    for tensor in tensors:
        if weights or not tensor.deferred:
            _ = tensor.stats, tensor.preview
    return graph


def peers(model: Any, x: Any) -> dict[str, Callable[[], Any]]:
    found: dict[str, Callable[[], Any]] = {}
    if importlib.util.find_spec("torchview"):
        from torchview import draw_graph

        found["torchview"] = partial(
            draw_graph, model, input_data=x, expand_nested=True, device="cpu"
        )
    if importlib.util.find_spec("torchlens"):
        import torchlens

        found["torchlens"] = partial(torchlens.trace, model, x)
    return found


def speed() -> list[Row]:
    rows = []
    for name, load in MODELS.items():
        model, x = load()
        for title, backward, plain, target in (
            ("values ÷ forward", False, partial(model, x), "≤ 1.3"),
            (
                "gradients ÷ forward and backward",
                loss_of,
                partial(forward_and_backward, model, x),
                "≤ 1.5",
            ),
        ):
            times = medians(
                {
                    "plain": plain,
                    "trace": partial(gw.trace, model, x, backward=backward),
                    "with statistics": partial(summarized, model, x, backward, weights=False),
                    "with the weights' too": partial(summarized, model, x, backward, weights=True),
                }
            )
            base = times.pop("plain")
            rows += [
                (f"{name}, {title}: {key}", f"{t / base:.2f}", target if key == "trace" else "")
                for key, t in times.items()
            ]
    return rows


def others() -> list[Row]:
    rows = []
    for name, load in MODELS.items():
        model, x = load()
        ours = {"plain": partial(model, x), "graphwidget": partial(gw.trace, model, x)}
        times = medians({**ours, **peers(model, x)}, rounds=3)
        base = times.pop("plain")
        rows += [
            (f"{name}, capture ÷ forward: {k}", f"{t / base:.2f}", "") for k, t in times.items()
        ]
    return rows


def alone(work: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up) as pool:
        return pool.submit(work, *args).result()


def _set_up() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def _peak() -> int:
    # On Linux, ru_maxrss would include the peak of the parent process.
    if sys.platform == "linux":
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def smol() -> tuple[Any, Any]:
    load = partial(transformers.AutoModelForCausalLM.from_pretrained, dtype=torch.float32)
    try:
        model = load("HuggingFaceTB/SmolLM2-135M-Instruct")
    except OSError:
        model = load("openai-community/gpt2")
    return model, torch.randint(40_000, (1, 512))


def _peak_of(load: Callable[[], Any], backward: bool, max_bytes: int | None) -> tuple[int, str]:
    model, x = load()
    if max_bytes is not None:
        gw.trace(model, x, backward=backward and loss_of, max_bytes=max_bytes)
    elif backward:
        forward_and_backward(model, x)
    else:
        model(x)
    return _peak(), f"{model.name_or_path} {tuple(x.shape)}"


def memory() -> list[Row]:
    rows = []
    for load, backward, max_bytes in (
        (resnet, False, 32 * MB),
        (gpt2, True, 32 * MB),
        (smol, False, 1024 * MB),
        (smol, True, 1024 * MB),
    ):
        plain, name = alone(_peak_of, load, backward, None)
        traced, _ = alone(_peak_of, load, backward, max_bytes)
        work = f"Peak memory ÷ (plain + {max_bytes // MB} MB): {name}"
        work += ", with gradients" if backward else ""
        rows.append((work, f"{traced / (plain + max_bytes):.2f}", "≤ 1.1"))
    return rows


class Residual(nn.Module):
    def forward(self, x: Any) -> Any:
        return x + x.tanh()


def _flat(count: int) -> Callable[[Any], Any]:
    def chain(x: Any) -> Any:
        for _ in range(count // 2):
            x = x + x.tanh()
        return x

    return chain


def _nested(count: int) -> Any:
    return nn.Sequential(
        *(nn.Sequential(*(Residual() for _ in range(50))) for _ in range(count // 100))
    )


def _cost_of(build: Callable[[int], Any], count: int) -> tuple[float, int]:
    function, x = build(count), torch.randn(8)
    gw.trace(build(100), x)
    before = psutil.Process().memory_info().rss
    graph = gw.trace(function, x)
    size = psutil.Process().memory_info().rss - before
    del graph
    return medians({"trace": partial(gw.trace, function, x)}, rounds=3)["trace"], size


def scale() -> list[Row]:
    rows = []
    for name, build in (("flat", _flat), ("nested", _nested)):
        small, large = (alone(_cost_of, build, count) for count in (10_000, 100_000))
        work = f"100,000 ÷ 10,000 ops, {name}"
        rows.append((f"{work}: time", f"{large[0] / small[0]:.1f} ({large[0]:.1f} s)", "≤ 12"))
        rows.append((f"{work}: memory", f"{large[1] / small[1]:.1f} ({large[1] // MB} MB)", "≤ 12"))
    config = transformers.LlamaConfig(
        vocab_size=128_256,
        hidden_size=16_384,
        intermediate_size=53_248,
        num_hidden_layers=126,
        num_attention_heads=128,
        num_key_value_heads=8,
    )
    with torch.device("meta"):
        model, ids = transformers.LlamaForCausalLM(config), torch.zeros(1, 2048, dtype=torch.long)
    times = medians({"plain": partial(model, ids), "trace": partial(gw.trace, model, ids)}, 3)
    work = f"Llama of 405B shape on the meta device, {len(gw.trace(model, ids)):,} nodes ÷ forward"
    return [*rows, (work, f"{times['trace'] / times['plain']:.2f} ({times['trace']:.1f} s)", "")]


def _trainer(width: int, batch: int) -> tuple[Any, Callable[[int], None]]:
    model = nn.Sequential(
        nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    x, y = torch.randn(batch, width), torch.randint(10, (batch,))

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()

    return model, train


def _watched(model: Any, train: Callable[[int], None], steps: int) -> None:
    with gw.watch(model, every=50) as view:
        train(steps)
    view.close()


def _watch_growth() -> float:
    model, train = _trainer(64, 32)
    with gw.watch(model, every=1):
        train(2_000)
        early = psutil.Process().memory_info().rss
        train(8_000)
        return (psutil.Process().memory_info().rss - early) / MB


def watching() -> list[Row]:
    rows = []
    for width, batch, steps in ((512, 128, 300), (64, 32, 2000)):
        model, train = _trainer(width, batch)
        contenders = {
            "plain": partial(train, steps),
            "watch": partial(_watched, model, train, steps),
        }
        times = medians(contenders, rounds=5)
        work = f"watch(every=50) ÷ unwatched loop, steps of {times['plain'] / steps * 1e3:.2f} ms"
        rows.append((work, f"{times['watch'] / times['plain']:.3f}", "≤ 1.05"))
    growth = f"{alone(_watch_growth):.1f} MB"
    return [*rows, ("watch(every=1): growth from step 2,000 to 10,000", growth, "flat")]


PARTS = {part.__name__: part for part in (speed, memory, scale, watching, others)}

if __name__ == "__main__":
    _set_up()
    print("| Work | Figure | Target |\n|---|---|---|")
    for part in sys.argv[1:] or PARTS:
        for row in PARTS[part]():
            print("| " + " | ".join(row) + " |", flush=True)
