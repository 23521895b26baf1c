"""Follows numbers that a program wrote, such as -inf, through the ops that hand them on."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from graphwidget.analysis.ops import short_name
from graphwidget.analysis.structure import is_leaf, returned_by_bodies
from graphwidget.model import Node, Value
from graphwidget.tensors import Stats

# exp(-104) is 0 in float32. A fill that lies closer to the other elements does not hide any.
VANISHING = 104.0
_DTYPE_LIMITS = (65504.0, 3.3895313892515355e38, 3.4028234663852886e38, 1.7976931348623157e308)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their result is written out in the program, or is a 0/1 condition turned into a fill.
_WRITING = _names(
    "full fulllike newfull fill tensor astensor asarray array newtensor scalartensor constant "
    "constantofshape"
)
_CHOOSING = _names("where maskedfill select selectn selectv2")
# Each element of their result is an element of an operand, or an argument.
_COPYING = _CHOOSING | _names(
    "view viewas unsafeview reshape reshapeas flatten unflatten ravel squeeze unsqueeze expand "
    "expandas expanddims broadcast broadcastto broadcastindim broadcasttensors repeat tile "
    "repeatinterleave t mt transpose permute swapaxes movedim moveaxis flip rev roll getitem slice "
    "stridedslice dynamicslice narrow index indexselect gather take takealongdim takealongaxis "
    "maskedselect split splitwithsizes chunk unbind cat concat concatenate stack pack pad padv2 "
    "constantpadnd triu tril trilu diagonal asstrided setitem indexput indexfill indexcopy scatter "
    "scatternd scatterelements slicescatter selectscatter maskedscatter dynamicupdateslice "
    "filldiagonal copy copyto clone contiguous detach data alias identity liftfreshcopy "
    "stopgradient to tocopy type typeas astype cast castlike convertelementtype float double half "
    "bfloat16 cpu cuda viewupdate unfold diag diagembed hstack vstack dstack columnstack fliplr "
    "flipud rot90 tensorsplit squeezecopy viewcopy atleast1d atleast2d atleast3d append"
)
# Likewise, but an argument of theirs is a limit and no fill.
_PICKING = _names(
    "max amax reducemax maximum min amin reducemin minimum clamp clampmin clampmax clip topk sort "
    "nantonum maxpool maxpool1d maxpool2d maxpool3d reducewindowmax"
)
_ADDING = _names("add addv2 radd baddbmm addmm")
_SUBTRACTING = _names("sub subtract rsub")
_MULTIPLYING = _names("mul multiply rmul scale")
_DIVIDING = _names("div divide truediv truedivide realdiv")
_NEGATING = _names("neg negative")
_ARITHMETIC = _ADDING | _SUBTRACTING | _MULTIPLYING | _DIVIDING | _NEGATING | {"logsoftmax"}
_CARRYING = _COPYING | _PICKING | _ARITHMETIC
_MIXING = ("linear", "matmul", "mm", "dot", "gemm", "conv", "norm", "lstm", "gru", "rnn", "einsum")

Span = tuple[float, float]
_NOTHING: Span = (math.inf, -math.inf)


class Fill(NamedTuple):
    origins: frozenset[Node]
    nearest: float
    """No filled element is closer to zero."""
    rest: Span
    """The other elements lie in here."""
    plain: frozenset[Node]
    """The origins that made it as only masks are made. They count even if no op reads it."""

    @property
    def reach(self) -> float:
        """How far the other elements go towards the fill."""
        return max(-self.rest[0] if self.nearest < 0 else self.rest[1], 0.0)

    @property
    def bound(self) -> float:
        """Halfway, which leaves room for rounding."""
        return self.nearest / 2 + math.copysign(self.reach / 2, self.nearest)


def copies_elements(node: Node) -> bool:
    return short_name(node.op) in _COPYING


def mixes_elements(node: Node) -> bool:
    """Whether it is a layer, which nobody gives a mask as data."""
    name = short_name(node.op)
    return name not in _COPYING and any(word in name for word in _MIXING)


def carries_fills(node: Node) -> bool:
    return short_name(node.op) in _CARRYING or bool(node.bodies)


def reaches_fills(stats: Stats) -> bool:
    """Whether any element is as far from zero as a fill."""
    return bool(stats.inf) or max(-(stats.min or 0), stats.max or 0) >= VANISHING


def fill_of(value: Value, known: Mapping[Value, Fill]) -> Fill | None:
    """The fill in `value`, given those in earlier values, if it stands clear of the rest."""
    node = value.producer
    name = short_name(node.op)
    writes = name in _WRITING or not (node.inputs or node.bodies)
    if not (writes or name in _CARRYING or name == "log" or node.bodies) or not _is_float(value):
        return None
    # Nearly all values end here.
    stats = value.tensor.stats
    if stats is None or not reaches_fills(stats):
        return None
    operands = [v for v in returned_by_bodies(node) or node.inputs if _is_float(v)]
    inherits = any(operand in known for operand in operands)
    if not (writes or inherits or _may_write(node, name)):
        return None

    if name in _COPYING or name in _PICKING or node.bodies:
        fill = _copied(value, stats, operands, known)
    elif inherits and name in _ARITHMETIC:
        fill = _computed(value, stats, operands, known)
    else:
        fill = _written(value, stats)
    if fill is None:
        return None
    low, high = _span(value)
    if not abs(fill.nearest) - fill.reach >= VANISHING:
        if not (stats.inf and inherits and fill.nearest):
            return None
        # The finite fills are lost among the scores, but the infinite ones stay apart.
        fill = fill._replace(nearest=math.copysign(math.inf, fill.nearest), rest=(low, high))
    if not (stats.inf or (low <= fill.bound if fill.nearest < 0 else high >= fill.bound)):
        return None
    return fill._replace(rest=(max(fill.rest[0], low), min(fill.rest[1], high)))


def written_numbers(node: Node) -> Iterator[float]:
    """The numbers among a node's arguments."""
    pending = list(node.attrs.values())[::-1]
    seen: set[int] = set()
    while pending:
        argument = pending.pop()
        if isinstance(argument, list | tuple | dict):
            if id(argument) not in seen:
                seen.add(id(argument))
                pending.extend(argument.values() if isinstance(argument, dict) else argument)
        elif isinstance(argument, np.ndarray | np.generic):
            if argument.dtype.kind == "f" and argument.size:
                yield from {float(argument.min()), float(argument.max())}
        elif isinstance(argument, str):
            if argument in ("inf", "-inf"):
                yield float(argument)
        elif isinstance(argument, float) or (
            type(argument) is int and argument.bit_length() < 1000
        ):
            yield float(argument)


def _is_float(value: Value) -> bool:
    return "float" in (value.dtype or "")


def _size(value: Value) -> int:
    return math.prod(size for size in value.shape or () if isinstance(size, int))


def _span(value: Value) -> Span:
    stats = None if value.tensor.deferred and is_leaf(value.producer) else value.stats
    if stats is None:
        return 0.0, 0.0
    return _NOTHING if stats.min is None or stats.max is None else (stats.min, stats.max)


def _may_write(node: Node, name: str) -> bool:
    if name == "log":
        return True
    if name in _COPYING or name in _MULTIPLYING:
        if any(abs(number) >= VANISHING for number in written_numbers(node)):
            return True
        return name in _MULTIPLYING and any(_size(v) == 1 for v in node.inputs)
    return False


def _is_limit(number: float) -> bool:
    return math.isinf(number) or abs(number) in _DTYPE_LIMITS


def _written(value: Value, stats: Stats) -> Fill | None:
    """Zeros and one other number. In a leaf, an infinity or a dtype's limit may be among data."""
    node = value.producer
    low, high = _span(value)
    others = _size(value) - stats.zeros
    if stats.nan or "empty" in node.op:
        return None
    if stats.inf:
        nearest, only = _infinity_in(value), stats.inf == others
        rest = (low, high)
    else:
        nearest = low if -low >= high else high
        share = (stats.mean or 0.0) / nearest * _size(value)
        only = low * high >= 0 and math.isclose(share, others, rel_tol=1e-6)
        opposite = high if nearest < 0 else low
        rest = _NOTHING if low == high else (-abs(opposite), abs(opposite))
    as_given = not node.inputs or short_name(node.op) in _WRITING
    if not (only or (as_given and _is_limit(nearest))):
        return None
    is_plain = only and nearest < 0 and _is_limit(nearest) and short_name(node.op) != "log"
    return _new_fill(node, nearest, rest, is_plain)


def _new_fill(origin: Node, nearest: float, rest: Span, is_plain: bool) -> Fill:
    return Fill(frozenset([origin]), nearest, rest, frozenset([origin] if is_plain else ()))


def _infinity_in(value: Value) -> float:
    """NaN if it has both. Statistics keep no sign, so without elements the arguments tell."""
    data = value.data
    if data is None:
        return next(filter(math.isinf, written_numbers(value.producer)), -math.inf)
    high, low = bool(np.isposinf(data).any()), bool(np.isneginf(data).any())
    return math.nan if high and low else math.inf if high else -math.inf


def _copied(
    value: Value, stats: Stats, operands: list[Value], known: Mapping[Value, Fill]
) -> Fill | None:
    node = value.producer
    name = short_name(node.op)
    low, high = _span(value)
    fills = [known[operand] for operand in operands if operand in known]
    rests = [_span(operand) for operand in operands if operand not in known]
    for number in written_numbers(node):
        # A cast rounds the number, or overflows it. Sizes and indices are not among the elements.
        overflows = bool(stats.inf) and (math.isinf(number) or number < -_DTYPE_LIMITS[0])
        is_there = low * 1.01 <= number < 0 or math.isclose(number, high, rel_tol=0.01)
        if abs(number) >= VANISHING and (overflows or is_there):
            if name in _COPYING:
                is_plain = number < 0 and _is_limit(number)
                fills.append(_new_fill(node, number, _NOTHING, is_plain))
            elif fills and number * fills[0].nearest > 0:
                fills.append(fills[0]._replace(nearest=number))
    if not fills:
        return None
    side = min(fill.nearest for fill in fills)
    rests += [_span(v) for v in operands if v in known and known[v].nearest * side < 0]
    fills = [fill for fill in fills if fill.nearest * side > 0]
    among_data = name in _CHOOSING and side < 0 and any(start < end for start, end in rests)
    rests += [fill.rest for fill in fills]
    if name not in _PICKING and (name in _CHOOSING or name.startswith("tri")):
        rests.append((0.0, 0.0))
    origins = frozenset().union(*(fill.origins for fill in fills))
    plain = frozenset().union(*(fill.plain for fill in fills))
    # What a condition puts among data is a mask, if it is one number.
    chosen = (fill.origins for fill in fills if among_data and fill.rest[0] > fill.rest[1])
    return Fill(
        origins,
        min((fill.nearest for fill in fills), key=abs),
        (min(start for start, _ in rests), max(end for _, end in rests)),
        plain.union(*chosen),
    )


def _computed(
    value: Value, stats: Stats, operands: list[Value], known: Mapping[Value, Fill]
) -> Fill | None:
    node = value.producer
    name = short_name(node.op)
    carrier = next(operand for operand in operands if operand in known)
    fill, position = known[carrier], node.inputs.index(carrier)
    others = node.inputs[:position] + node.inputs[position + 1 :]
    number = next(written_numbers(node), 0.0)
    other = _span(others[0]) if others else (number, number)

    if name in _NEGATING:
        return _scaled(fill, (-1.0, -1.0))
    if name in _MULTIPLYING or name in _DIVIDING:
        if name in _DIVIDING and (position or other[0] * other[1] <= 0):
            return None
        if _size(carrier) == 1 and other[0] * other[1] <= 0:  # A condition times the fill.
            return _with_origins(_written(value, stats), fill)
        return _scaled(fill, (1 / other[1], 1 / other[0]) if name in _DIVIDING else other)
    if name == "logsoftmax":
        return _shifted(fill, (-fill.rest[1] - math.log(_size(value)), -fill.rest[0]))
    if name.endswith("mm"):
        top = abs(_span(value)[fill.nearest < 0])
        return None if position else _shifted(fill, (-top, top) if top < math.inf else (0.0, 0.0))

    second = known.get(others[0]) if others else None
    other = other if second is None else second.rest
    if name in _SUBTRACTING:
        if position or name == "rsub":
            fill = _negated(fill)
        else:
            other, second = (-other[1], -other[0]), second and _negated(second)
    if second is None or second.nearest * fill.nearest < 0:
        # Added to every element, a finite number hides none.
        is_offset = fill.rest[0] > fill.rest[1] and math.isfinite(fill.nearest)
        return None if is_offset and _size(carrier) == 1 else _shifted(fill, other)
    both = _shifted(fill, other), _shifted(second, fill.rest)
    nearer = min(both, key=lambda one: abs(one.nearest))
    return _with_origins(_with_origins(nearer, fill), second)


def _with_origins(fill: Fill | None, source: Fill) -> Fill | None:
    return fill and fill._replace(
        origins=fill.origins | source.origins, plain=fill.plain | source.plain
    )


def _negated(fill: Fill) -> Fill:
    return fill._replace(nearest=-fill.nearest, rest=(-fill.rest[1], -fill.rest[0]))


def _scaled(fill: Fill, factor: Span) -> Fill | None:
    if not 0 < factor[0] * factor[1] < math.inf or factor[0] > factor[1]:
        return None
    ends = [end * f for end in fill.rest for f in factor if fill.rest[0] <= fill.rest[1]]
    rest = (min(ends), max(ends)) if ends else _NOTHING
    return fill._replace(nearest=fill.nearest * min(factor, key=abs), rest=rest)


def _shifted(fill: Fill, by: Span) -> Fill:
    if by[0] > by[1]:
        return fill._replace(rest=_NOTHING)
    nearest = fill.nearest + (by[1] if fill.nearest < 0 else by[0])
    rest = (fill.rest[0] + by[0], fill.rest[1] + by[1])
    return fill._replace(nearest=nearest if nearest * fill.nearest > 0 else 0.0, rest=rest)
