"""Depth-first and breadth-first walks over anything, without recursion."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from graphwidget.errors import InvalidValueError

T = TypeVar("T", bound=Hashable)

NAMED_IN_CYCLE = 12


def post_order(
    roots: Iterable[T],
    successors: Callable[[T], Iterable[T]],
    on_cycle: Callable[[list[T]], None] | None = None,
) -> Iterator[T]:
    """Each item once, after its successors. An edge that closes a cycle is skipped."""
    entered: set[T] = set()
    path: dict[T, None] = {}
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in entered:
                entered.add(item)
                path[item] = None
                pending.append(iter(successors(item)))
                break
            if on_cycle is not None and item in path:
                trail = list(path)
                on_cycle(trail[trail.index(item) :])
        else:
            pending.pop()
            if path:
                yield path.popitem()[0]


def pre_order(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Each item once, before its successors."""
    entered: set[T] = set()
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in entered:
                entered.add(item)
                yield item
                pending.append(iter(successors(item)))
                break
        else:
            pending.pop()


def breadth_first(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> Iterator[T]:
    queue = deque(dict.fromkeys(roots))
    queued = set(queue)
    while queue:
        item = queue.popleft()
        yield item
        for successor in successors(item):
            if successor not in queued:
                queued.add(successor)
                queue.append(successor)


def cycle_error(names: list[str], remedy: str) -> InvalidValueError:
    """`names` run against the data, each reading the next."""
    along = [names[0], *reversed(names)]
    if len(along) > NAMED_IN_CYCLE:
        along[NAMED_IN_CYCLE - 2 : -1] = [f"({len(along) - NAMED_IN_CYCLE + 1:,} more)"]
    return InvalidValueError(f"The graph has a cycle: {' -> '.join(along)}. {remedy}")
