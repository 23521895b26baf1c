"""Paths of the arrays in pytrees, and in the plain objects between them."""

from collections import deque
from typing import Any

import jax

from graphwidget.capture.core.containers import join_path, leaves
from graphwidget.capture.frameworks.jax.leaves import is_array


def is_custom_node(item: Any) -> bool:
    """Whether the class of `item` is registered as a pytree and is no ordinary container."""
    if item is None or isinstance(item, dict | list | tuple | deque):
        return False
    return not jax.tree_util.all_leaves([item])


def named_arrays(tree: Any, name: str = "") -> list[tuple[str, Any]]:
    found = []
    for path, item in leaves(tree, lambda item: is_array(item) or is_custom_node(item), name):
        for keys, leaf in jax.tree_util.tree_flatten_with_path(item)[0]:
            found += leaves(leaf, is_array, join_path(path, path_text(keys)) if keys else path)
    return found


def path_text(keys: tuple[Any, ...]) -> str:
    return str(jax.tree_util.keystr(keys, simple=True, separator="."))
