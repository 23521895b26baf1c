"""A tiny causal language model with two heads, and its tokenizer."""

import numpy as np

from tests.libraries import need

torch = need("torch")

WORDS = ["<b>the</b>", "cat", "sat", "on", "a", "mat", "dog", "ran", "\n", *"0123456789"]
IDS = [[0, 1, 2, 3, 4, 5], [4, 6, 7, 3, 8, 1]]


class Tokenizer:
    def __len__(self):
        return len(WORDS)

    def decode(self, token):
        return WORDS[np.ravel(token)[0]]


class Speaker(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = torch.nn.Embedding(len(WORDS), 8), torch.nn.Linear(8, len(WORDS))

    def forward(self, input_ids):
        self.x = x = self.words(input_ids).view(2, 6, 2, 4).transpose(1, 2)
        y = torch.nn.functional.scaled_dot_product_attention(x, x.flip(-1), x, is_causal=True)
        return self.head(y.transpose(1, 2).reshape(2, 6, 8))


def words(ids):
    return [WORDS[i].replace("\n", "↵") for i in ids]
