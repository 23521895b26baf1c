"""Why a watched block showed no training step."""

from dataclasses import dataclass
from typing import Any

from graphwidget.capture.frameworks.torch.compat import uncompiled


@dataclass
class Sightings:
    """What the sampler heard."""

    step: bool = False
    call: bool = False
    call_with_gradients: bool = False
    call_in_other_thread: bool = False
    backward_or_update: bool = False
    overflow: bool = False
    lost_step: bool = False
    other_optimizer: str | None = None

    def reason(self, model: Any, failure: str | None) -> str:
        name = f"the watched {type(uncompiled(model)).__name__}"
        cause = f"graphwidget failed with {failure}" if failure else self._cause(model, name)
        return f"No training step was recorded: {cause}"

    def _cause(self, model: Any, name: str) -> str:
        if self.lost_step:
            return "graphwidget failed while it recorded. An earlier warning has the error."
        if self.overflow:
            return (
                "the loss scaler skipped every step, as the gradients were not finite. "
                "If that goes on, watch a step without the scaler."
            )
        if self.call_in_other_thread and not self.call:
            return f"{name} ran in another thread. Enter watch in the thread that trains."
        if not any(weight.requires_grad for weight in model.parameters()):
            return f"{name} has no weight that requires a gradient."
        if self.backward_or_update and not self.call_with_gradients:
            return (
                f"{name} was trained, but no call of it or of its modules was seen. It may run "
                "inside a compiled function or a reentrant checkpoint, or by its forward method."
            )
        if self.backward_or_update:
            return f"{name} was trained, but no gradient reached a weight of its recorded passes."
        other = self.other_optimizer and (
            f" The optimizer that ran ({self.other_optimizer}) holds none of its weights: "
            "is another model, or a copy, being trained?"
        )
        if not self.call:
            return f"{name} was never called in the block.{other or ''}"
        if not self.call_with_gradients:
            return f"{name} only ran with gradients off.{other or ''}"
        return f"{name} ran, but no backward pass reached its weights.{other or ''}"
