"""The replacement of a NumPy array in a rerun."""

from typing import Any

import numpy as np

from graphwidget.capture.core.edits import Edits
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.numpy.stand_ins import real_of
from graphwidget.errors import InvalidValueError
from graphwidget.model.edits import Edit
from graphwidget.tensors import library_of
from graphwidget.tensors.numpy_arrays import LIBRARY


def replacement(edits: Edits, edit: Edit, old: Any) -> Any:
    array = np.asanyarray(old)
    given = real_of(edits.result(edit, LIBRARY.describe(array), array.copy))
    new = np.empty_like(array)
    new[...] = library_of(given).to_numpy(given)
    return new if isinstance(old, np.ndarray) else type(old)(new[()])


def write_into(array: Any, new: Any, edit: Edit, undo: Patcher | None) -> None:
    """`undo` is for an array that outlives the call."""
    if not array.flags.writeable:
        raise InvalidValueError(f"{edit.label!r} is read-only, so edit an op that reads it.")
    if undo is not None:
        undo.on_close(np.copyto, array, array.copy())
    np.copyto(array, new)
