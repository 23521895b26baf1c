"""The unevaluated primitives behind arrays, read from the DOT text that MLX prints of them."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import mlx.core as mx

_STATEMENT = re.compile(
    r'\{ (?P<id>\d+) \[label ="(?P<op>[^"]*)"|^"(?P<input>[^"]+)" -> (?P<reader>\d+)'
    r'|^(?P<writer>\d+) -> "(?P<output>[^"]+)"',
    re.MULTILINE,
)


class Primitive(NamedTuple):
    op: str
    inputs: list[str]
    outputs: list[str]


def pending_primitives(named: Mapping[str, Any]) -> list[Primitive]:
    """In running order. MLX names the other arrays in capitals, so `named` must avoid those."""
    text = io.StringIO()
    mx.export_to_dot(text, **named)
    primitives: dict[str, Primitive] = {}
    for match in _STATEMENT.finditer(text.getvalue()):
        if match["id"]:
            primitives[match["id"]] = Primitive(match["op"], [], [])
        elif match["reader"]:
            primitives[match["reader"]].inputs.append(match["input"])
        else:
            primitives[match["writer"]].outputs.append(match["output"])
    return list(primitives.values())


def origins(array: Any, evaluated: Sequence[Any]) -> tuple[list[int], bool]:
    """The positions of the `evaluated` arrays behind `array`, and whether it simply is one."""
    named = {f"known{i}": known for i, known in enumerate(evaluated)}
    primitives = pending_primitives({**named, "reader": mx.stop_gradient(array)})
    read = {name for primitive in primitives for name in primitive.inputs}
    positions = [i for i, name in enumerate(named) if name in read]
    return positions, bool(positions) and len(primitives) == 1
