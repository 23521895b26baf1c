"""Keeps the user's home folder, which often bears their name, out of what they share."""

import functools
import os
import re


def without_home(text: str) -> str:
    """`text` with `~` in place of the home folder, in every path that it quotes."""
    pattern = _pattern(os.path.expanduser("~"))
    return text if pattern is None else pattern.sub("~", text)


@functools.lru_cache(maxsize=1)
def _pattern(home: str) -> re.Pattern[str] | None:
    # A container may have the root folder for a home.
    if home == "~" or not os.path.splitdrive(home)[1].strip("/\\"):
        return None
    folders = sorted({home.rstrip("/\\"), os.path.realpath(home)}, key=len, reverse=True)
    # Windows takes either slash and any case, and a repr doubles the backslash.
    spellings = (r"(?:/|\\\\?)".join(map(re.escape, re.split(r"[/\\]", f))) for f in folders)
    flags = re.IGNORECASE if "\\" in home else 0
    return re.compile(rf"(?<![\w.~-])(?:{'|'.join(spellings)})(?![\w-]|\.\w)", flags)
