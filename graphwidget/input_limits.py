"""How much a file may ask of this process."""

from dataclasses import dataclass

from graphwidget.errors import GraphWidgetError


@dataclass(slots=True)
class Limits:
    """Bounds that every reader enforces. Assign to a field of `gw.limits` to change one."""

    file_bytes: int = 8 << 30
    text_bytes: int = 256 << 20
    unpacked_bytes: int = 64 << 30
    packing_ratio: int = 200
    nesting: int = 1_000
    nodes: int = 2_000_000
    edges: int = 5_000_000


limits = Limits()


def check_limit(field: str, amount: int) -> None:
    """Refuse an `amount` above the limit called `field`. Call it before allocating."""
    allowed = getattr(limits, field)
    if amount > allowed:
        raise GraphWidgetError(
            f"it exceeds the limit on {field.replace('_', ' ')}: {amount:,} against {allowed:,}. "
            f"If you trust the file, raise graphwidget.limits.{field}."
        )
