"""The numbers behind a value or a gradient: whole, summarized, on disk, or mere text."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Literal, cast

from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index, preview_index
from graphwidget.tensors.library import ArrayLibrary, library_of
from graphwidget.tensors.numpy_arrays import widen
from graphwidget.tensors.stats import Stats, summarize

State = Literal["absent", "kept", "live", "changed", "dropped", "text"]
"""
absent: no numbers exist. kept: every element can be read. live: read from the user's own
tensor, which is unchanged so far. changed: that tensor has been written since, so it can no
longer be read. dropped: only statistics and a preview remain. text: a dump's printed form.
"""


class Tensor:
    """An array of which only the description is known. Subclasses know more."""

    is_summary = False
    """Whether it stands for an array that a budget had no room for. Asking waits for no device."""

    def __init__(self, description: Description) -> None:
        self.description = description

    @property
    def state(self) -> State:
        return "absent"

    @property
    def deferred(self) -> bool:
        """Whether `stats` has yet to read a weight or a file, which a first picture skips."""
        return False

    @property
    def stats(self) -> Stats | None:
        return None

    @property
    def is_surely_finite(self) -> bool:
        """A shortcut past `stats`, where there is one. False means that `stats` must tell."""
        return False

    @property
    def text(self) -> str | None:
        return None

    @property
    def preview(self) -> NDArray[Any] | None:
        """The corner that `preview_index` selects."""
        if self.state not in ("kept", "live"):
            return None
        return self.read(preview_index(cast("tuple[int, ...]", self.description.shape)))

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        """The true elements at `index`, or None if they are not at hand."""
        return None

    @classmethod
    def batch(cls, tensors: list[Any], summarize: bool) -> AbstractContextManager[None]:
        """What `read_together` does for tensors of this class."""
        return nullcontext()


class KeptTensor(Tensor):
    """An array of any library that nothing else will write to."""

    def __init__(self, description: Description, array: Any, library: ArrayLibrary) -> None:
        super().__init__(description)
        self._array = array
        self._library = library

    @property
    def array(self) -> Any:
        return self._array

    @property
    def state(self) -> State:
        return "kept"

    @cached_property
    def stats(self) -> Stats | None:
        return self._library.summarize(self._array)

    def read(self, index: Index = ()) -> NDArray[Any]:
        return self._library.to_numpy(self._array, index)


class SummaryTensor(Tensor):
    """What remains of an array that was not kept."""

    def __init__(
        self,
        description: Description,
        stats: Stats | None,
        preview: NDArray[Any] | None,
        state: Literal["dropped", "changed"] = "dropped",
    ) -> None:
        super().__init__(description)
        self._stats = stats
        self._preview = preview
        self._state = state
        self.is_summary = state == "dropped"

    @property
    def state(self) -> State:
        return self._state

    @property
    def stats(self) -> Stats | None:
        return self._stats

    @property
    def preview(self) -> NDArray[Any] | None:
        return self._preview


class LazyTensor(Tensor):
    """An array in a file, read on first use. `load` raises GraphWidgetError if it cannot."""

    def __init__(self, description: Description, load: Callable[[], NDArray[Any]]) -> None:
        super().__init__(description)
        self._load = load

    @property
    def state(self) -> State:
        return "kept"

    @property
    def deferred(self) -> bool:
        return "stats" not in vars(self)

    @cached_property
    def stats(self) -> Stats | None:
        return summarize(self.read())

    @cached_property
    def _array(self) -> NDArray[Any]:
        return self._load()

    def read(self, index: Index = ()) -> NDArray[Any]:
        return widen(self._array[(*index, ...)])

    def __getstate__(self) -> dict[str, Any]:
        """A loader is a closure over an open file, so a pickle holds the elements instead."""
        loaders = {name: None for name in vars(self) if name.startswith("_load")}
        return {**vars(self), **loaders, "_array": self._array}

    def __deepcopy__(self, _: Any) -> "LazyTensor":
        return self


class TextTensor(Tensor):
    """An array as another program printed it, often rounded and elided."""

    def __init__(self, description: Description, text: str) -> None:
        super().__init__(description)
        self._text = text

    @property
    def state(self) -> State:
        return "text"

    @property
    def text(self) -> str:
        return self._text


def keep(array: Any) -> Tensor:
    """Hold an array of any library, safe from later writes to it."""
    if isinstance(array, Tensor):
        return array
    library = library_of(array)
    description = library.describe(array)
    snapshot = library.snapshot(array)
    return Tensor(description) if snapshot is None else KeptTensor(description, snapshot, library)


@contextmanager
def read_together(tensors: Iterable[Tensor | None], *, summarize: bool) -> Iterator[None]:
    """Prepare all of `tensors` at once, so that the block does not wait on a device for each.

    Inside, they have the state that they had on entry. `summarize` reads the deferred ones.
    """
    classes: dict[type[Tensor], list[Tensor]] = {}
    for tensor in tensors:
        if tensor is not None:
            classes.setdefault(type(tensor), []).append(tensor)
    with ExitStack() as stack:
        for kind, members in classes.items():
            stack.enter_context(kind.batch(members, summarize))
        yield
