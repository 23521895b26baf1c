"""The module through which `trace` runs an fx graph or an exported program."""

import functools
import inspect
from typing import Any

import torch

from graphwidget.errors import InvalidValueError


def module_of(program: Any) -> Any:
    """A module that runs an fx graph or an exported program."""
    if isinstance(program, torch.export.ExportedProgram):
        return _unflattened(program)
    if program.owning_module is None:
        raise InvalidValueError("This fx graph belongs to no module. Wrap it in a GraphModule.")
    return program.owning_module


def _unflattened(program: Any) -> Any:
    """Unlike `program.module()`, this has the submodules. It lacks the arguments' names."""
    module = torch.export.unflatten(program)
    # Older releases know only the names of the flattened inputs.
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None)
    if names is None:
        args, kwargs = program.example_inputs or ((), {})
        flat = program.graph_signature.user_inputs
        names = flat if len(flat) == len(args) + len(kwargs) else ()
    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names
    ]
    forward = functools.partial(module.forward)
    vars(forward)["__signature__"] = inspect.Signature(parameters)
    vars(module)["forward"] = forward
    return module
