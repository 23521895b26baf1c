"""A longest common subsequence, in time proportional to the length times the edits."""

from collections.abc import Hashable, Sequence

# Past this many edits the best start is settled for, which bounds the time on unlike sequences.
EDITS_PER_ROUND = 400

# Runs of equal items, as a linked list from the last: (x, y, length, earlier runs).
_Trail = tuple[int, int, int, "_Trail"] | None


def align(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Increasing pairs of positions at which `a` and `b` hold equal items."""
    codes = {item: code for code, item in enumerate(set(a) & set(b))}
    in_a = [i for i, item in enumerate(a) if item in codes]
    in_b = [j for j, item in enumerate(b) if item in codes]
    xs, ys = [codes[a[i]] for i in in_a], [codes[b[j]] for j in in_b]
    x = y = 0
    trail: _Trail = None
    while x < len(xs) and y < len(ys):
        x, y, trail = _advance(xs, ys, x, y, trail)
    pairs: list[tuple[int, int]] = []
    while trail is not None:
        x, y, length, trail = trail
        pairs.extend((in_a[x + step], in_b[y + step]) for step in reversed(range(length)))
    return pairs[::-1]


def _advance(a: list[int], b: list[int], x: int, y: int, trail: _Trail) -> tuple[int, int, _Trail]:
    """Myers' search: after each further edit, the furthest point on every diagonal."""
    front = {x - y: (x, trail)}
    reached = [(x, y, trail)]
    for _ in range(EDITS_PER_ROUND):
        reached = []
        for diagonal, (start, trail) in front.items():
            x, y = start, start - diagonal
            while x < len(a) and y < len(b) and a[x] == b[y]:
                x, y = x + 1, y + 1
            trail = (start, start - diagonal, x - start, trail) if x > start else trail
            if x == len(a) and y == len(b):
                return x, y, trail
            reached.append((x, y, trail))
        front = {}
        for x, y, trail in reached:
            for next_x, next_y in ((x + 1, y), (x, y + 1)):
                rival = front.get(next_x - next_y)
                if next_x <= len(a) and next_y <= len(b) and (rival is None or next_x > rival[0]):
                    front[next_x - next_y] = (next_x, trail)
    return max(reached, key=lambda point: point[0] + point[1])
