"""Notes on a graph what its tokens and classes are called. Nothing is decoded until it is read."""

import functools
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphwidget.errors import InvalidTypeError
from graphwidget.model import Graph
from graphwidget.model.annotations import LazyTuple
from graphwidget.model.facts import CLASSES, INPUT_TOKENS, VOCABULARY

_CLASSIFIER = re.compile("Classifi|Segmentation")
_SIZES = ("__len__", "get_vocab_size", "n_vocab", "vocab_size")
_MOST_WORDS = 1 << 20


class Labels:
    """One object serves all the steps of a training run, which then share the decoded words."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        if not hasattr(tokenizer, "decode") or hasattr(tokenizer, "image_processor"):
            tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # A processor holds one.
        if tokenizer is not None and (
            isinstance(tokenizer, bytes) or not callable(getattr(tokenizer, "decode", None))
        ):
            raise InvalidTypeError(
                "tokenizer must have a method decode that turns a token's id into text, "
                f"got {type(tokenizer).__name__}."
            )
        self._tokenizer = tokenizer
        self._words: Any = None
        self._classes = _classes_of(model)

    def note(self, graph: Graph, arguments: Iterable[Any] = ()) -> None:
        """`arguments` are the call's, among which may be a tokenizer's output."""
        CLASSES.set(graph, self._classes)
        if self._tokenizer is None:
            INPUT_TOKENS.set(graph, _listed_tokens(arguments) or None)
            return
        if self._words is None:
            count = _vocabulary_size(self._tokenizer) or _longest_axis(graph)
            self._words = LazyTuple(count, functools.partial(_decoded, self._tokenizer.decode))
        VOCABULARY.set(graph, self._words)


def _decoded(decode: Callable[[Any], Any], token: int) -> str:
    """Some tokenizers take only lists, and some raise for an id that they do not use."""
    for argument in (token, [token]):
        try:
            text = decode(argument)
        except Exception:
            continue
        return text.decode(errors="replace") if isinstance(text, bytes) else str(text)
    return ""


def _vocabulary_size(tokenizer: Any) -> int | None:
    for name in _SIZES:
        try:
            size = getattr(tokenizer, name)
            return operator.index(size() if callable(size) else size)
        except (AttributeError, TypeError, NotImplementedError):
            continue
    return None


def _longest_axis(graph: Graph) -> int:
    """No table has more rows than this. Without one, the ids themselves tell."""
    sizes = [size for node in graph.nodes for size in node.output.shape or () if type(size) is int]
    ids = (value.stats for value in graph.inputs if "int" in (value.dtype or ""))
    sizes += [math.ceil(stats.max or 0) + 1 for stats in ids if stats is not None]
    return min(max(sizes, default=0), _MOST_WORDS)


def _listed_tokens(arguments: Iterable[Any]) -> dict[str, str]:
    """The output of one of transformers' fast tokenizers has each sample's tokens as text."""
    tokens: dict[str, str] = {}
    for argument in arguments:
        for item in argument if type(argument) is tuple else (argument,):
            if isinstance(item, Mapping) and hasattr(type(item), "encodings"):
                for encoding in getattr(item, "encodings", None) or ():
                    tokens.update(zip(map(str, encoding.ids), encoding.tokens, strict=True))
    return tokens


def _classes_of(model: Any) -> tuple[str, ...] | None:
    """From the `id2label` of the model, or of the one classifier that it wraps."""
    while isinstance(model, functools.partial):
        model = model.func
    model = getattr(model, "__self__", model)
    is_module = any(cls.__module__ == "torch.nn.modules.module" for cls in type(model).__mro__)
    candidates = [model, *model.children()] if is_module else [model]
    found = {classes for candidate in candidates if (classes := _own_classes(candidate))}
    return found.pop() if len(found) == 1 else None


def _own_classes(model: Any) -> tuple[str, ...] | None:
    fields = getattr(model, "__dict__", {})
    table = fields.get("id2label", getattr(type(model), "id2label", None))
    if table is None and (config := fields.get("config")) is not None:
        # Every configuration of transformers has an `id2label`, a language model's too.
        family = [cls for cls in type(model).__mro__ if cls.__module__.startswith("transformers.")]
        if not family or any(_CLASSIFIER.search(cls.__name__) for cls in family):
            table = getattr(config, "id2label", None)
    if isinstance(table, list | tuple):
        return tuple(map(str, table))
    if not isinstance(table, Mapping):
        return None
    labels = {str(key): str(label) for key, label in table.items()}
    return tuple(labels.get(str(position), "") for position in range(len(labels)))
