"""Where names start. An axis takes the first name that reaches it, so the surest come first."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from graphwidget.analysis.axes.dims import Dim, How
from graphwidget.analysis.axes.flow import Flow
from graphwidget.analysis.axes.naming import Names
from graphwidget.analysis.axes.tokens import IDS, Tokens, argument_name, is_integer
from graphwidget.analysis.axes.unfused import attention_roles
from graphwidget.model import Value
from graphwidget.model.facts import AXES, CLASSES, INPUT_TOKENS, VOCABULARY
from graphwidget.model.facts.axes import dimension_name
from graphwidget.model.store import GraphStore

Seed = tuple[Dim, str]

_TEXT = {1: ("token",), 2: ("batch", "token"), 3: ("batch", None, "token")}
_BY_ARGUMENT: list[tuple[str, dict[int, tuple[str | None, ...]]]] = [
    (r"(\w+_)?input_ids", _TEXT),
    (r"(\w+_)?(attention_mask|token_type_ids)", {2: _TEXT[2]}),
    (r"(\w+_)?inputs_embeds|encoder_hidden_states", {3: ("batch", "token")}),
    (r"pixel_values(_videos)?", {4: ("batch",), 5: ("batch",)}),
    (r"pixel_mask", {3: ("batch", "height", "width")}),
    (r"input_values|input_features", dict.fromkeys(range(2, 6), ("batch",))),
]
_IMAGES = re.compile(r"pixel_values|images?|imgs?")


class Logits(NamedTuple):
    value: Value
    axis: int
    name: str
    """`vocab` or `class`."""


def find_logits(graph: GraphStore, flow: Flow, tokens: Tokens) -> list[Logits]:
    """The results that score classes or words: one for each row of a layer's weight."""
    results = list(zip(graph.output_names, graph.outputs, strict=True))
    named = [value for name, value in results if re.search(r"(^|\.)logits(_\d+)?$", name)]
    classes = CLASSES.of(graph)
    places = [
        (value, 1 if classes and len(flow.of(value)) == 4 else len(flow.of(value)) - 1)
        for value in named or graph.outputs
        if value.shape and value in flow.dependent and not is_integer(value)
    ]
    found = []
    for value, axis in (*places, *flow.scored):
        dim = flow.of(value)[axis]
        if (dim.from_input and value not in named) or origin(dim).how not in (How.NEW, How.TAKEN):
            continue
        tables = [flow.of(table) for table in tokens.tables if flow.of(table)[0].size == dim.size]
        if classes and len(classes) == dim.size:
            found.append(Logits(value, axis, "class"))
        elif tables and not classes:
            # A hidden state or a classifier's result may have that size by chance.
            is_text = len(flow.of(value)) == 3 or VOCABULARY.of(graph) is not None
            is_scored = (value, axis) in flow.scored and flow.of(value)[0].parts
            is_apart = all(width.size != dim.size for _, width in tables)
            if value in named or is_scored or (is_text and is_apart):
                found.append(Logits(value, axis, "vocab"))
        elif value in named and not tokens.inputs and len(VOCABULARY.of(graph) or ()) == dim.size:
            found.append(Logits(value, axis, "vocab"))  # A speech model reads no tokens.
    return found


def name_dims(graph: GraphStore, flow: Flow, tokens: Tokens, logits: list[Logits]) -> Names:
    names = Names(flow.dims)
    given, refined = _given(flow)
    names.reserved.update(dim for dim, _ in refined)
    names.give(given)
    symbols = _symbols(graph)
    names.give(_by_symbol(flow, graph.inputs, symbols))
    names.give(_by_argument(graph, flow))
    names.give((flow.of(table)[0], "vocab") for table in tokens.tables)
    names.give((flow.of(found.value)[found.axis], found.name) for found in logits)
    for dim, name in _by_symbol(flow, tuple(flow.axes) if symbols else (), symbols):
        if names.of(dim) is None:
            names.give([(dim, name)])

    for dim, role in flow.roles:
        names.suggest(dim, role)
    for dim, role in attention_roles(flow):
        names.suggest(dim, role)
    for value, axis in flow.scored:
        names.suggest(flow.of(value)[axis], "class")
    for roles in _by_habit(graph, flow, tokens):
        if all(names.of(dim) in (None, role) for dim, role in roles):
            names.give(roles)
    names.reserved.clear()
    names.give(refined)
    return names


def origin(dim: Dim) -> Dim:
    """The axis that this one first was, before it met others."""
    while dim.how in (How.MET, How.NAMED):
        dim = max(dim.sources, key=lambda source: source.from_input)
    return dim


def _given(flow: Flow) -> tuple[list[Seed], list[Seed]]:
    """The user's names. Those that tell one axis from itself, as query and key do, come second."""
    given: list[Seed] = []
    refined: list[Seed] = []
    for value, axes in flow.axes.items():
        if (fact := AXES.of(value)) is None or len(fact.names) != len(axes):
            continue
        seeds = [(dim, name) for dim, name in zip(axes, fact.names, strict=True) if name]
        for dim, name in seeds:
            twins = {other for twin, other in seeds if origin(twin) is origin(dim)}
            (refined if len(twins) > 1 else given).append((dim, name))
    return given, refined


def _symbols(graph: GraphStore) -> set[str]:
    """The named dimensions that a file declares for its inputs and outputs."""
    sizes = {size for value in (*graph.inputs, *graph.outputs) for size in value.shape or ()}
    return set(filter(None, map(dimension_name, sizes)))


def _by_symbol(flow: Flow, values: tuple[Value, ...], symbols: set[str]) -> Iterator[Seed]:
    for value in values:
        for dim, size in zip(flow.of(value), value.shape or (), strict=True):
            if isinstance(size, str) and size in symbols:
                yield dim, size


def _by_argument(graph: GraphStore, flow: Flow) -> Iterator[Seed]:
    for value in graph.inputs:
        axes, argument = flow.of(value), argument_name(value)
        for pattern, by_rank in _BY_ARGUMENT:
            if re.fullmatch(pattern, argument):
                pairs = zip(axes, by_rank.get(len(axes), ()), strict=False)
                yield from ((dim, name) for dim, name in pairs if name)


def _by_habit(graph: GraphStore, flow: Flow, tokens: Tokens) -> Iterator[list[Seed]]:
    """The usual order of an input's axes. It holds only where nothing speaks against it."""
    has_words = VOCABULARY.of(graph) is not None or INPUT_TOKENS.of(graph) is not None
    for value in graph.inputs:
        axes, argument = flow.of(value), argument_name(value)
        if value in tokens.inputs and (has_words or IDS.fullmatch(argument)) and 0 < len(axes) < 3:
            yield list(zip(axes, ("batch", "token")[-len(axes) :], strict=True))
        elif _IMAGES.fullmatch(argument) and len(axes) == 4:
            is_first, is_last = (axes[axis].size in (1, 3, 4) for axis in (1, 3))
            if is_first and (argument == "pixel_values" or not is_last):
                yield list(zip(axes, ("batch", "channel", "height", "width"), strict=True))
            elif is_last and not is_first:
                yield list(zip(axes, ("batch", "height", "width", "channel"), strict=True))
