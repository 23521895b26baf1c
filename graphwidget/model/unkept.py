"""How much of a graph was beyond its budget."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from graphwidget.model.parts import Node
from graphwidget.tensors import Tensor

NOTE_START = "Not kept, beyond max_bytes: "


class Unkept(NamedTuple):
    values: int
    gradients: int
    size: int
    """In bytes. Views of one storage count once."""

    def __bool__(self) -> bool:
        return bool(self.values or self.gradients)

    def __str__(self) -> str:
        counts = ((self.values, "value"), (self.gradients, "gradient"))
        parts = [f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts if count]
        power = min((max(self.size, 1).bit_length() - 1) // 10, 4)
        amount = f"{self.size / 1024**power:.{int(power > 0)}f}"
        return f"{' and '.join(parts)} ({amount} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]})"


def unkept_in(nodes: Iterable[Node]) -> Unkept:
    outputs = [value for node in nodes for value in node.outputs]
    values = [value.tensor for value in outputs if value.tensor.is_summary]
    gradients = [t for value in outputs if (t := value.grad_tensor) is not None and t.is_summary]
    sizes: dict[object, int] = {}
    for tensor in values + gradients:
        key = tensor.description.storage or id(tensor)
        sizes[key] = max(sizes.get(key, 0), bytes_of(tensor))
    return Unkept(len(values), len(gradients), sum(sizes.values()))


def bytes_of(tensor: Tensor) -> int:
    shape, dtype = tensor.description[:2]
    bits = re.search(r"\d+", dtype or "")
    count = math.prod(size for size in shape or () if isinstance(size, int))
    return count * int(bits[0] if bits else 8) // 8


def update_note(notes: list[str], unkept: Unkept, *, has_call: bool) -> None:
    remedy = "Pass keep= or a larger max_bytes to get the elements"
    remedy += ", or call recompute(name) on the graph that trace returned." if has_call else "."
    note = f"{NOTE_START}{unkept}. They have statistics and a preview. {remedy}"
    notes[:] = [old for old in notes if not old.startswith(NOTE_START)] + [note] * bool(unkept)
