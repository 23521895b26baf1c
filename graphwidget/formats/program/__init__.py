"""What the readers of model files share: each describes a program, and `assemble` builds it."""

from graphwidget.formats.program.assembly import assemble
from graphwidget.formats.program.parts import Block, Slot, Step, Task, run_nested, stored_kind
from graphwidget.formats.program.scopes import Level, Scope, nested_scope, shared_scope
from graphwidget.formats.program.weights import (
    WeightFiles,
    checked_shape,
    decode,
    short_float,
    stored_tensor,
)

__all__ = [
    "Block",
    "Level",
    "Scope",
    "Slot",
    "Step",
    "Task",
    "WeightFiles",
    "assemble",
    "checked_shape",
    "decode",
    "nested_scope",
    "run_nested",
    "shared_scope",
    "short_float",
    "stored_kind",
    "stored_tensor",
]
