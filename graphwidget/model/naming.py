"""Names that no other part has."""

from collections.abc import Container


def unique_name(
    wanted: str, separator: str, first: int, taken: Container[str], repeats: dict[str, int]
) -> str:
    """`repeats` remembers where each count stopped, which keeps a long run linear."""
    if wanted not in taken:
        return wanted
    number = repeats.get(wanted, first)
    while (name := f"{wanted}{separator}{number}") in taken:
        number += 1
    repeats[wanted] = number + 1
    return name
