"""What the recorder assumes of PyTorch's private members and of its call stack."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from itertools import pairwise
from operator import attrgetter
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.grad_mode import _unsafe_preserve_version_counter
from torch.nn import Module
from torch.nn.modules import module as module_hooks
from torch.utils import checkpoint

from graphwidget.capture.core.frames import caller, module_of_frame, outwards, stack
from graphwidget.capture.core.patching import Patcher

Hook = Callable[..., Any]

# Tensors. The getters run for every op, and so are no Python functions.

base_of: Callable[[Tensor], Tensor | None] = attrgetter("_base")
contents_id: Callable[[Tensor], int] = attrgetter("_cdata")
"""The address of what `swap_tensors` hands from one tensor to another."""


def storage_use_count(storage: torch.UntypedStorage) -> float:
    """How many tensors and objects hold `storage`. CPU builds before 2.8 cannot tell."""
    count = getattr(torch._C, "_storage_Use_Count", None)
    return math.inf if count is None else int(count(storage._cdata))


def version_restorer(tensor: Tensor) -> Callable[[], None]:
    return partial(_unsafe_preserve_version_counter(tensor).__exit__, None, None, None)


def swap_contents(a: Tensor, b: Tensor) -> None:
    """Like `swap_tensors`, which refuses tensors that an autograd graph holds."""
    a.__class__, b.__class__ = b.__class__, a.__class__
    a.__dict__, b.__dict__ = b.__dict__, a.__dict__
    torch._C._swap_tensor_impl(a, b)


def largest_magnitudes(tensors: list[Tensor]) -> Tensor:
    """With one kernel for all of them."""
    return torch.stack(torch._foreach_norm(tensors, math.inf))


# Modules

own_parameters: Callable[[Module], dict[str, Any]] = attrgetter("_parameters")
own_buffers: Callable[[Module], dict[str, Any]] = attrgetter("_buffers")
own_modules: Callable[[Module], dict[str, Any]] = attrgetter("_modules")
backward_hooks: Callable[[Module | Tensor], Any] = attrgetter("_backward_hooks")
backward_pre_hooks: Callable[[Module], Any] = attrgetter("_backward_pre_hooks")
accumulation_hooks: Callable[[Tensor], Any] = attrgetter("_post_accumulate_grad_hooks")


def uncompiled(module: Any) -> Any:
    """The module that `torch.compile` wraps."""
    return module._orig_mod if type(module).__name__ == "OptimizedModule" else module


def is_built(item: object) -> bool:
    """Whether it is a module whose `__init__` has run."""
    return issubclass(type(item), Module) and hasattr(item, "_modules")


def is_lazy(module: Module) -> bool:
    """Whether it has yet to make its weights."""
    return "_initialize_hook" in module.__dict__


def has_old_backward_hooks(module: Module | None) -> bool:
    return getattr(module, "_is_full_backward_hook", None) is False


def accelerate_hook(module: Module) -> object:
    return vars(module).get("_hf_hook")


def hook_all_returns(patcher: Patcher, hook: Hook) -> None:
    """Also those by an exception. PyTorch's handle leaves that flag behind."""
    handle = patcher.enter(module_hooks.register_module_forward_hook(hook, always_call=True))
    patcher.on_close(module_hooks._global_forward_hooks_always_called.pop, handle.id, None)


# Ops and function modes


def schemas_of(func: Any, name: str) -> list[Any]:
    if isinstance(func, torch._ops.OpOverload):
        return [func._schema]
    if isinstance(func, torch._ops.OpOverloadPacket):
        return list(func._schemas.values())
    find = torch._C._jit_get_schemas_for_operator
    schemas = find(f"aten::{getattr(func, '__name__', name)}") or find(f"aten::{name}")
    # The others are TorchScript's operators on numbers and lists.
    return [schema for schema in schemas if "Tensor" in str(schema)]


def declared_arguments(func: Any) -> list[Any]:
    """Those in the schema of a function of `torch.ops`. Any other function declares none."""
    if isinstance(func, torch._ops.OpOverloadPacket):
        func = getattr(func, "default", None)
    return list(func._schema.arguments) if isinstance(func, torch._ops.OpOverload) else []


def function_modes() -> list[Any]:
    return list(torch.overrides._get_current_function_mode_stack())


def set_function_modes(modes: Iterable[Any]) -> None:
    while torch._C._len_torch_function_stack():
        torch._C._pop_torch_function_stack()
    for mode in modes:
        torch._C._push_on_torch_function_stack(mode)


def active_function_mode() -> Any:
    is_enabled = torch._C._is_torch_function_mode_enabled()
    return torch.overrides._get_current_function_mode() if is_enabled else None


# The compiler. Importing it takes seconds, and without it nothing is compiled.


def disable_compilation(patcher: Patcher) -> None:
    if "torch._dynamo" in sys.modules:
        patcher.share(disable_compilation, _force_eager)


def _force_eager(patcher: Patcher) -> None:
    if hasattr(torch.compiler, "set_stance"):
        patcher.enter(torch.compiler.set_stance("force_eager"))
        return
    # Before 2.6, a compiled function installs its compiler through one of these on each call.
    frames = sys.modules["torch._dynamo.eval_frame"]
    name = "_maybe_set_eval_frame" if hasattr(frames, "_maybe_set_eval_frame") else "set_eval_frame"
    patcher.replace(frames, name, lambda install: lambda _: install(None))


def never_compiled(hook: Hook) -> Hook:
    """For a hook that may run inside a compiled function, and must not be traced with it."""
    disabled = torch._disable_dynamo(lambda *args: hook(*args))
    return lambda *args: disabled(*args) if "torch._dynamo" in sys.modules else hook(*args)


# Autograd

MODULE_HOOKS_NODE = "BackwardHookFunctionBackward"
"""The name of the autograd node that runs a module's backward hooks."""

next_node_number: Callable[[], int] = torch._C._autograd._get_sequence_nr
backward_pass_id: Callable[[], int] = torch._C._current_graph_task_id


def node_number(node: Any) -> int:
    """A tensor must keep the node alive: PyTorch 2.4 crashes on a freed `autograd.Function`."""
    return int(node._sequence_nr())


def function_behind(node: Any) -> Any:
    """The `autograd.Function` of an autograd node, or None."""
    return getattr(node, "_forward_cls", None)


def saved_by(node: Any) -> list[Tensor] | None:
    """What an autograd node holds. None if only unpacking would tell, which may run user's code."""
    found: list[Any] = []
    for name in _saved_fields(type(node)):  # type: ignore[arg-type]
        try:
            field = getattr(node, f"_raw_saved_{name}")
        except RuntimeError:  # A backward pass has freed it.
            continue
        for saved in field if isinstance(field, tuple) else (field,):
            if saved is None:
                continue
            if not _SHOWS_PACKED:
                if function_behind(node) is not None or are_saved_tensors_packed():
                    return None
                unpacked = getattr(node, f"_saved_{name}")
                found += unpacked if isinstance(unpacked, tuple) else (unpacked,)
                break
            packed = saved.data
            found += _checkpoint_inputs(saved) if type(packed).__name__ == "_Holder" else (packed,)
    return [item for item in found if isinstance(item, Tensor)]


_SHOWS_PACKED = hasattr(torch._C._autograd.SavedTensor, "data")


@lru_cache(maxsize=1024)
def _saved_fields(kind: type) -> list[str]:
    return [
        name.removeprefix("_raw_saved_") for name in dir(kind) if name.startswith("_raw_saved_")
    ]


def _checkpoint_inputs(saved: Any) -> list[Any]:
    """What a checkpoint holds in the place of the tensors that its ops would save."""
    hook = saved.unpack_hook
    cells = dict(zip(hook.__code__.co_freevars, hook.__closure__, strict=True))
    if "unpack_hook" in cells:  # With `debug=True`.
        hook = cells["unpack_hook"].cell_contents
        cells = dict(zip(hook.__code__.co_freevars, hook.__closure__, strict=True))
    frame = cells["frame"].cell_contents if "frame" in cells else None
    if (saver := getattr(frame, "input_saver", None)) is not None:
        return (saver.grad_fn and saved_by(saver.grad_fn)) or []
    kept = getattr(frame, "saved_args", ())
    return [item.data for item in kept if isinstance(item, torch._C._autograd.SavedTensor)]  # type: ignore[attr-defined]


def are_saved_tensors_packed() -> bool:
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def is_in_backward() -> bool:
    return backward_pass_id() != -1


def after_backward_pass(callback: Callable[[], None]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(callback)


# The call stack

RECORDED_OP = "<recorded op>"
"""The name of the frame through which a recording calls an op."""
PLACEHOLDER_OPS = frozenset(("empty", "zeros", "detach"))
_MAKERS_OF_EMPTY = ("torch.utils.checkpoint", "torch._utils")
_SHARDING = ("torch.distributed.fsdp", "torch.distributed._composable.fsdp")
_FAST_PATH_CHECKERS = ("torch.nn.modules.activation", "torch.nn.modules.transformer")


def makes_placeholder(op: str) -> bool:
    """Whether one of `PLACEHOLDER_OPS` makes a tensor that only PyTorch itself will read."""
    for frame in stack():
        module, function = module_of_frame(frame), frame.f_code.co_name
        # A call passes each of several nested recordings.
        if not module.startswith("graphwidget.") and function != RECORDED_OP:
            return (op == "empty" and module in _MAKERS_OF_EMPTY) or function == "_nt_view_dummy"
    return False


def is_moving_weights() -> bool:
    """Whether FSDP or accelerate is at work, around the forward pass of the innermost module."""
    for frame in stack():
        module, function = module_of_frame(frame), frame.f_code.co_name
        if function == "_call_impl":
            break
        is_offloading = module == "accelerate.hooks" and function in ("pre_forward", "post_forward")
        if is_offloading or module.startswith(_SHARDING):
            return True
    return False


def is_in_functional_call() -> bool:
    """Whether modules hold borrowed weights for now, which PyTorch itself will take back."""
    return "torch.nn.utils.stateless" in map(module_of_frame, stack())


def is_checking_fast_path() -> bool:
    """For `has_torch_function` to ask: whether an attention layer has called it."""
    frame = caller(2)
    return frame is not None and module_of_frame(frame) in _FAST_PATH_CHECKERS


def call_keywords() -> Callable[[], dict[str, Any]]:
    """For a global pre-hook to ask: PyTorch does not tell it the module's keyword arguments."""
    frame = caller(2)
    return lambda: frame.f_locals.get("kwargs", {}) if frame else {}


def swapped_with(tensor: Tensor) -> Tensor | None:
    """For `getweakrefs` to ask: the second tensor, if `swap_tensors` is checking its first."""
    frame = caller(2)
    return frame.f_locals["t2"] if frame and frame.f_locals.get("t1") is tensor else None


def is_in_custom_function() -> bool:
    """Whether the forward of an `autograd.Function` is running."""
    # Besides inference mode, only that turns this off.
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def reentrant_checkpoints() -> list[Any]:
    """The autograd nodes of those whose first run is under way."""
    if not is_in_custom_function():
        return []
    frames = (frame for frame in stack() if frame.f_code.co_varnames[:2] == ("ctx", "run_function"))
    return [frame.f_locals["ctx"] for frame in frames]


def wrap_checkpoints(
    patcher: Patcher, region: Callable[[Any], tuple[Any, AbstractContextManager[Any]]]
) -> None:
    """`region(function)` gives what to run the second time, and a block around the first run."""

    def reentrant(function: Any, *args: Any) -> Any:
        again, first_run = region(function)
        with first_run:
            return super(checkpoint.CheckpointFunction, checkpoint.CheckpointFunction).apply(
                again, *args
            )

    def wrap_steps(steps: Callable[..., Any]) -> Callable[..., Any]:
        def wrapped(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            again, first_run = region(function)
            with first_run:
                return (yield from steps(again, *args, **kwargs))

        return wrapped

    patcher.replace(checkpoint.CheckpointFunction, "apply", lambda _: staticmethod(reentrant))
    name = "_checkpoint_without_reentrant_generator"
    # From PyTorch 2.14 on, `checkpoint` calls the second directly.
    name += "_impl" if hasattr(checkpoint, f"{name}_impl") else ""
    patcher.replace(checkpoint, name, wrap_steps)


def optimizer_step_frame() -> FrameType:
    """For a step's hook to ask: the frame of `step` that calls the hooks."""
    return next(frame for frame in stack() if module_of_frame(frame) == "torch.optim.optimizer")


def stack_of_thread(thread: int) -> Iterator[FrameType]:
    return outwards(sys._current_frames().get(thread))


def roots_of_backward_calls(frames: Iterable[FrameType]) -> list[list[Tensor]]:
    """For each call of `backward` among `frames`, the tensors that it starts from."""
    return [
        list(frame.f_locals.get("tensors", ()))
        for callee, frame in pairwise(frames)
        if frame.f_globals is vars(torch.autograd)
        and frame.f_code.co_name == "backward"
        # Under a function mode or a tensor subclass, `backward` calls itself once more.
        and callee.f_code.co_name != "handle_torch_function"
    ]
