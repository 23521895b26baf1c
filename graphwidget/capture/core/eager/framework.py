"""What the recorder needs to know of one library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphwidget.capture.core.eager.wrapping import Wrappers
from graphwidget.capture.core.patching import Patcher
from graphwidget.tensors import ArrayLibrary


class Framework(ABC):
    library: ArrayLibrary
    tensor_type: type
    parameter_type: Any
    module_type: type

    def is_tensor(self, item: object) -> bool:
        return isinstance(item, self.tensor_type)

    @abstractmethod
    def named_modules(self, module: Any) -> Iterable[tuple[str, Any]]:
        """The module itself under an empty name, then its descendants."""

    @abstractmethod
    def registered(self, module: Any) -> list[dict[str, Any]]:
        """The dictionaries in which a module keeps its own weights and buffers."""

    @abstractmethod
    def prepare(self, undo: Patcher, *, backward: bool) -> None:
        """Make compiled code run op by op, until `undo` closes."""

    @abstractmethod
    def random_state(self) -> tuple[Callable[[], Any], Callable[[Any], object]]:
        """The functions that get and set it."""

    @abstractmethod
    def like(self, tensor: Any, new: Any) -> Any:
        """A fresh tensor with the type and shape of `tensor`, from a tensor or a NumPy array."""

    @abstractmethod
    def wrap_ops(self, wrappers: Wrappers) -> None:
        """Wrap everything that computes a tensor, and what turns one into numbers."""

    @abstractmethod
    def written_position(self, op: str) -> int | None:
        """Which of its tensors an op writes to, if any."""

    @abstractmethod
    def address(self, tensor: Any) -> int:
        """Where the memory behind a tensor and its views starts, or 0."""

    @abstractmethod
    def saved(self, tensor: Any) -> Callable[[], None]:
        """A function that gives the tensor back the numbers that it has now."""

    @abstractmethod
    def differentiable(self, tensor: Any) -> tuple[Any, Any]:
        """A new leaf with a floating tensor's numbers, and a copy of it that may be written."""

    @abstractmethod
    def has_gradient(self, tensor: Any) -> bool:
        """Whether a backward pass can reach the tensor."""

    @abstractmethod
    def is_leaf(self, tensor: Any) -> bool:
        """Whether autograd knows of no op that made the tensor."""

    @abstractmethod
    def on_gradient(self, tensor: Any, hook: Callable[[Any], None]) -> Callable[[], object]:
        """Hear the gradient of what the tensor holds now. The result stops that."""

    @abstractmethod
    def gradients(self, loss: Any, leaves: Sequence[Any]) -> Sequence[Any]:
        """Each leaf's gradient or None. The gradients stored on them stay as they are."""
