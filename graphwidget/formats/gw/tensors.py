"""A tensor's record: its description, statistics, preview and elements, as far as known."""

from collections.abc import Callable, Hashable
from typing import Any

from numpy.typing import NDArray

from graphwidget.formats.gw import literals
from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.arrays import ArrayWriter, array_loader
from graphwidget.formats.gw.columns import COUNTS, MOMENTS, Record
from graphwidget.formats.gw.fields import Fields
from graphwidget.model.shapes import shapes_agree
from graphwidget.tensors import (
    Description,
    LazyTensor,
    Shape,
    Stats,
    SummaryTensor,
    Tensor,
    TextTensor,
    preview_index,
)

Loader = Callable[[], NDArray[Any]]


class TensorWriter:
    def __init__(
        self, elements: ArrayWriter, previews: ArrayWriter, emit: Callable[[Record], None]
    ) -> None:
        self._emit = emit
        self._elements, self._previews = elements, previews
        self._numbers: dict[Tensor, int] = {}
        self._storages: dict[Hashable, int] = {}

    def number_of(self, tensor: Tensor) -> int:
        """Write a tensor, once however many values hold it."""
        if tensor not in self._numbers:
            self._numbers[tensor] = len(self._numbers)
            record = self._record(tensor)
            self._emit({key: item for key, item in record.items() if item is not None})
        return self._numbers[tensor]

    def _record(self, tensor: Tensor) -> dict[str, Any]:
        record = tensor.description._asdict()
        if record["storage"] is not None:
            record["storage"] = self._storages.setdefault(record["storage"], len(self._storages))
        data = tensor.read()
        if data is not None:
            record.update(state="kept", shape=data.shape, data=self._elements.store(data))
            preview: NDArray[Any] | None = data[preview_index(data.shape)] if data.ndim else data
        else:
            record.update(state=tensor.state, text=tensor.text)
            preview = tensor.preview
        if preview is not None:
            record["preview"] = self._previews.store(preview)
        if (stats := tensor.stats) is not None:
            record["stats"] = {
                name: literals.encode(_plain(getattr(stats, name)), self._previews.store)
                for name in (*MOMENTS, *COUNTS)
            }
        return record


class SavedTensor(LazyTensor):
    """Its statistics and preview were saved too, so a picture needs none of its elements."""

    def __init__(
        self, description: Description, load: Loader, stats: Stats | None, preview: Loader | None
    ) -> None:
        super().__init__(description, load)
        self._load_preview = preview
        if stats is not None:
            self.stats = stats

    @property
    def preview(self) -> NDArray[Any] | None:
        return super().preview if self._load_preview is None else self._load_preview()


def read_tensor(record: Fields, archive: Archive, stats: Stats | None = None) -> Tensor:
    """`stats` are given if the record has none."""
    storage = record.get("storage", int, None)
    description = Description(
        shape=_shape(record),
        dtype=record.get("dtype", str, None),
        device=record.get("device", str, None),
        address=record.get("address", int, None),
        # Numbers of one file mean nothing in another.
        storage=None if storage is None else (archive.identity, storage),
        placement=record.get("placement", str, None),
    )
    state = record.get("state", str)
    if state == "absent":
        return Tensor(description)
    if state == "text":
        return TextTensor(description, record.get("text", str))
    stats, preview = stats or _stats(record), _preview(record, description.shape, archive)
    if state in ("dropped", "changed"):
        return SummaryTensor(description, stats, preview() if preview else None, state)
    data = record.part("data")
    if state != "kept" or data is None:
        raise record.wrong("state")
    if tuple(data.list_of("shape", int)) != description.shape:
        raise record.wrong("shape")
    return SavedTensor(description, array_loader(data, archive), stats, preview)


def _plain(number: Any) -> Any:
    return number.item() if hasattr(number, "item") else number


def _shape(record: Fields) -> Shape | None:
    sizes = record.list_of("shape", int | str | None, None)
    if sizes is not None and any(isinstance(s, int) and not 0 <= s < 1 << 63 for s in sizes):
        raise record.wrong("shape")
    return None if sizes is None else tuple(sizes)


def _preview(record: Fields, shape: Shape | None, archive: Archive) -> Loader | None:
    preview = record.part("preview")
    if preview is None:
        return None
    sizes = tuple(preview.list_of("shape", int))
    corner = tuple(part.stop for part in preview_index(sizes))
    if sizes != corner or not shapes_agree(shape, (None,) * len(sizes)):
        raise record.wrong("preview")
    return array_loader(preview, archive)


def _stats(record: Fields) -> Stats | None:
    stats = record.part("stats")
    if stats is None:
        return None

    def moment(name: str) -> float | None:
        number = literals.decode(stats.get(name, object, None), refuse)
        if isinstance(number, int) and number.bit_length() > 64:
            raise stats.wrong(name)
        if number is None or isinstance(number, int | float):
            return number
        raise stats.wrong(name)

    def refuse(_: object) -> NDArray[Any]:
        raise record.wrong("stats")

    low, high, mean, std, norm = moments = [moment(name) for name in MOMENTS]
    if None in moments and any(number is not None for number in moments):
        raise record.wrong("stats")
    return Stats(low, high, mean, std, norm, *(stats.get(name, int) for name in COUNTS))
