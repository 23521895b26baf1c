"""The one rule for globs: an exact match wins, `*` and `?` are wildcards, brackets are literal."""

import fnmatch
from collections.abc import Collection


def matches(pattern: str, name: str) -> bool:
    return fnmatch.fnmatchcase(name, pattern.replace("[", "[[]"))


def select(pattern: str, names: Collection[str]) -> list[str]:
    return [pattern] if pattern in names else [name for name in names if matches(pattern, name)]
