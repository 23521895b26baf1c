"""The models that are measured. Each function gives a model and its input."""

from typing import Any

import torch
import transformers
from torch import nn

torch.set_num_threads(1)
torch.manual_seed(0)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

Case = tuple[Any, Any]


def gpt2() -> Case:
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    model.config.use_cache = False
    return model, torch.randint(50_000, (1, 32))


def resnet() -> Case:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, torch.randn(1, 3, 224, 224)


PRETRAINED = {"GPT-2": gpt2, "ResNet-50": resnet}


def batch_of_text() -> Case:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    model.config.use_cache = False
    return model, torch.randint(50_000, (8, 256))


def smol() -> Case:
    load = transformers.AutoModelForCausalLM.from_pretrained
    try:
        model = load("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32)
    except OSError:
        model = load("openai-community/gpt2")
    return model, torch.randint(40_000, (1, 512))


def small_gpt2() -> Case:
    config = transformers.GPT2Config(vocab_size=256, n_embd=128, n_layer=4, n_head=4)
    return transformers.GPT2LMHeadModel(config), torch.randint(256, (8, 32))


def llama(layers: int) -> Case:
    """On the meta device. With 126 layers it has the shape of Llama 405B."""
    config = transformers.LlamaConfig(
        vocab_size=128_256,
        hidden_size=16_384,
        intermediate_size=53_248,
        num_hidden_layers=layers,
        num_attention_heads=128,
        num_key_value_heads=8,
        attn_implementation="eager",
    )
    with torch.device("meta"):
        return transformers.LlamaForCausalLM(config), torch.zeros(1, 2048, dtype=torch.long)


class Residual(nn.Module):
    def forward(self, x: Any) -> Any:
        return x + x.tanh()


def flat(ops: int) -> Case:
    def chain(x: Any) -> Any:
        for _ in range(ops // 2):
            x = x + x.tanh()
        return x

    return chain, torch.randn(8)


def nested(ops: int) -> Case:
    stages = (nn.Sequential(*(Residual() for _ in range(50))) for _ in range(ops // 100))
    return nn.Sequential(*stages), torch.randn(8)


class Experts(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.router = nn.Linear(8, count)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 8)) for _ in range(count)
        )

    def forward(self, x: Any) -> Any:
        return self.router(x).softmax(0) @ torch.stack([expert(x) for expert in self.experts])


def experts(count: int) -> Case:
    return Experts(count), torch.randn(8)


def concat(inputs: int) -> Case:
    return lambda x: torch.cat([x * i for i in range(inputs)]), torch.randn(8)


def generation(tokens: int = 100) -> Case:
    """A loop in which the recorder's cost per op is all that counts."""
    config = transformers.LlamaConfig(
        vocab_size=256,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=8,
        num_attention_heads=4,
        max_position_embeddings=tokens + 8,
    )
    model = transformers.LlamaForCausalLM(config).eval()

    def generate(ids: Any) -> Any:
        return model.generate(ids, max_new_tokens=tokens, min_new_tokens=tokens, do_sample=False)

    return generate, torch.randint(256, (1, 8))
