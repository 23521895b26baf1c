"""One call of an op, as every recorder hands it to its session."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphwidget.capture.core.scopes import Where
from graphwidget.model import Source, Value


@dataclass(eq=False, slots=True)
class OpCall:
    op: str
    inputs: Sequence[Value] = ()
    attrs: dict[str, Any] | None = None
    source: Source | None = None
    where: Where = None

    def describe(self) -> None:
        """Fill in `inputs` and `attrs`, in a subclass that knows them only once it has run."""
