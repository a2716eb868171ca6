"""A task's `reference.py`: `generate_input`, `ref_kernel` and `check_implementation`."""

import inspect
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree

from ..complaint import Complaint, Json
from . import elsewhere

ENTRY = "ref_kernel"
_NEEDED = ("generate_input", ENTRY, "check_implementation")


class Task:
    def __init__(self, module: types.ModuleType) -> None:
        if lacked := [f"`{name}`" for name in _NEEDED if not hasattr(module, name)]:
            said = f"it has no {', '.join(lacked)}: a task that only its own eval.py can run"
            raise Complaint("compile", f"{said} is not supported")
        self._module = module
        # Of what the reference returned last.
        self._nesting: _pytree.TreeSpec | None = None

    def takes_seed(self) -> bool:
        return "seed" in inspect.signature(self._module.generate_input).parameters

    def generate(self, arguments: Json, device: str) -> tuple[Any, Callable[[torch.Tensor], bool]]:
        """The data, and what tells those of its tensors that were allocated and never written."""
        allocations = _Allocations()
        with elsewhere.on(device), allocations:
            return self._module.generate_input(**arguments), allocations.is_unset

    def run(self, data: Any) -> Any:
        returned = self._module.ref_kernel(data)
        self._nesting = _pytree.tree_structure(returned)
        return returned

    def check(self, inputs: list[Any], outputs: list[Any]) -> bool:
        """As a reference's `check`. Older tasks answer with a message alone, empty for a pass."""
        assert self._nesting is not None
        returned = _pytree.tree_unflatten(outputs, self._nesting)
        answer = self._module.check_implementation(inputs[0], returned)
        is_good, message = (not answer, answer) if isinstance(answer, str) else answer
        if not is_good:
            raise AssertionError(message)
        return True


class _Allocations(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._made: list[torch.Tensor] = []

    def is_unset(self, tensor: torch.Tensor) -> bool:
        base = tensor if tensor._base is None else tensor._base
        return tensor._version == 0 and any(base is made for made in self._made)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if "empty" in getattr(func, "__name__", "") and isinstance(result, torch.Tensor):
            self._made.append(result)
        return result
