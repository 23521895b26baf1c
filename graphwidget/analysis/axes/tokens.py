"""Which values hold token ids, and which tables of embeddings are a vocabulary."""

import re
from collections.abc import Sequence

from graphwidget.analysis import ops
from graphwidget.analysis.axes.flow import Flow
from graphwidget.model import Node, Value
from graphwidget.model.store import GraphStore

IDS = re.compile(r"(\w+_)?(input_ids|token_ids|input_word_ids)|(src_|tgt_|input_)?tokens")
_OTHER_INDICES = re.compile(
    r"(^|_)(pos|positions?|types?|segments?|masks?|langs?|times?|steps?)(_|$)"
)
_CHOOSING = ("where", "maskedfill", "clamp")


def argument_name(value: Value) -> str:
    """`batch.input_ids` and TensorFlow's `serving_default_input_ids:0` are `input_ids`."""
    name = value.producer.name.rpartition(".")[2].partition(":")[0]
    return re.sub(r"_\d+$", "", name.removeprefix("serving_default_"))


def companions(graph: GraphStore, ids: Value) -> list[Value]:
    """The inputs that a tokenizer gives with these ids, position by position."""
    prefix, is_named, _ = argument_name(ids).rpartition("input_ids")
    names = (f"{prefix}attention_mask", f"{prefix}token_type_ids") if is_named else ()
    found = [v for v in graph.inputs if argument_name(v) in names and v.shape == ids.shape]
    # Of several calls in one recording, it is not known which belong together.
    is_alone = sum(argument_name(v) == argument_name(ids) for v in graph.inputs) == 1
    return found if is_alone else []


def is_integer(value: Value) -> bool:
    return "int" in (value.dtype or "")


def handed_on(node: Node) -> Sequence[Value]:
    """The operands whose elements may be those of the node's results."""
    kind, name = ops.meaning(node)
    if name in _CHOOSING or kind is ops.Category.WRITE:
        return node.inputs
    return ops.data_operands(node) if ops.moves_elements(node) or name == "pad" else ()


class Tokens:
    def __init__(self, graph: GraphStore, flow: Flow) -> None:
        integers = [value for value in graph.inputs if is_integer(value)]
        named = [value for value in integers if IDS.fullmatch(argument_name(value))]
        candidates = named or [v for v in integers if not _OTHER_INDICES.search(argument_name(v))]
        origins = {value: {value} for value in candidates}
        for node in flow.order if candidates else ():
            if any(value in origins for value in node.inputs):
                found = {root for value in handed_on(node) for root in origins.get(value, ())}
                origins.update({v: found for v in node.outputs if found and is_integer(v)})

        lookups = [(table, ids) for table, ids in flow.lookups if ids in origins]
        self.tables = list(dict.fromkeys(table for table, _ in lookups))
        """Their rows are a vocabulary."""
        # Of several inputs that do not say what they are, the text has the longest table.
        longest = max((flow.of(table)[0].size for table in self.tables), default=0)
        self.word_tables = [t for t in self.tables if named or flow.of(t)[0].size == longest]
        """Their rows are the tokenizer's vocabulary."""
        rows = {flow.of(table)[0] for table in self.word_tables}
        self.looked_up = [ids for table, ids in flow.lookups if flow.of(table)[0] in rows]
        roots = {root for ids in self.looked_up for root in origins.get(ids, ())}
        self.inputs = named or [value for value in candidates if value in roots]
        """Those of the graph's inputs that are token ids."""
        if not self.inputs and len(candidates) == 1 and not flow.lookups:
            self.inputs = candidates
