"""Learns the operands of a problem that is only code: `get_inputs`, and a `Model` or a `run`."""

import ast
import inspect
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import constants
from .complaint import Complaint, Json, complaint_of
from .program import Program, leaves, mapped, state_of

_SCALARS = {bool: "bool", int: "int64", float: "float32"}
_DRAW_PLAIN = ("rand", "randn", "rand_like", "randn_like", "normal_")
_KEEP_PLAIN = (
    *("to", "cuda", "half", "bfloat16", "float", "double", "clone", "contiguous", "requires_grad_"),
    *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "t", "transpose"),
    *("permute", "narrow", "chunk", "split", "unbind"),
)
# The judge places tensors at multiples of this many bytes, as PyTorch's allocator does.
_ALIGNMENT = 512


def describe(spec: Json, shapes: list[dict[str, int]], device: str) -> Json:
    """`shapes` each replace some of the file's sizes. On `meta`, nothing is computed."""
    own = constants.sizes(Program(spec).path.read_text(encoding="utf-8"))
    workloads = []
    for number, given in enumerate(shapes or [{}]):
        shape = own_sizes(given, own)
        program = Program(spec, shape, f"_described{number}")
        try:
            program.load()
            found = {"operands": _operands(program, device), "init_inputs": _literal(program)}
            workloads.append({"axes": own | shape} | found)
        except Exception as error:
            raise complaint_of(error, str(program.path)) from None
    return {"workloads": workloads}


def _literal(program: Program) -> str | None:
    try:
        ast.literal_eval(text := repr(program.init_inputs(0)))
    except (SyntaxError, ValueError):
        return None
    return text


def own_sizes(given: dict[str, int], own: dict[str, int]) -> dict[str, int]:
    """A shape, with each size under the name that the file has for it."""
    shape = {_own_name(name, list(own)): size for name, size in given.items()}
    if len(shape) < len(given):
        raise Complaint("compile", f"the shape gives one size twice: {', '.join(given)}")
    return shape


def _own_name(given: str, own: list[str]) -> str:
    """The size that is meant, in any letter case unless that leaves a choice."""
    alike = [given] if given in own else [name for name in own if name.lower() == given.lower()]
    if len(alike) != 1:
        known = ", ".join(own) or "none"
        raise Complaint("compile", f"it has no size `{given}`; its sizes are: {known}")
    return alike[0]


def draw_inputs(program: Program, device: str) -> list[Any]:
    """`get_inputs()`, on the device, though it is written for the CPU."""
    try:
        with torch.device(device):
            inputs = program.module.get_inputs()
    except (RuntimeError, TypeError):
        inputs = program.module.get_inputs()
    inputs = inputs if isinstance(inputs, list | tuple) else [inputs]
    return list(mapped(inputs, lambda x: x.to(device) if isinstance(x, torch.Tensor) else x))


def is_operand(leaf: Any) -> bool:
    """Anything else, such as a string, reaches Python code as it is and CUDA not at all."""
    return isinstance(leaf, torch.Tensor) or type(leaf) in _SCALARS


class _Draws(TorchFunctionMode):
    """Notes which tensors are plain random numbers, with no structure for a kernel to rely on."""

    def __init__(self) -> None:
        super().__init__()
        self._plain: list[tuple[torch.Tensor, int]] = []

    def is_plain(self, tensor: Any) -> bool:
        # A hot spot says so of the inputs that the model computed.
        if getattr(tensor, "takes_any_values", False):
            return True
        return any(tensor is seen and seen._version == version for seen, version in self._plain)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        # One number changes only the scale, and a slice or a transpose only the layout.
        scales = name.strip("_").removeprefix("r") in ("mul", "div", "truediv") and len(args) == 2
        slices = name == "__getitem__" and not any(map(torch.is_tensor, leaves(args[1])))
        keeps = name in _KEEP_PLAIN or slices or (scales and type(args[1]) in (int, float))
        keeps |= name == "__get__" and isinstance(result, torch.Tensor)
        if name in _DRAW_PLAIN or (keeps and args and self.is_plain(args[0])):
            made = (t for t in leaves(result) if torch.is_tensor(t) and t.is_floating_point())
            self._plain += [(tensor, tensor._version) for tensor in made]
        return result


def _operands(program: Program, device: str) -> list[Json]:
    if not hasattr(program.module, "get_inputs"):
        raise Complaint("compile", "it needs a `get_inputs()` that returns the list of arguments")
    function = program.entry()
    state: dict[str, torch.Tensor] = {}
    trained: set[str] = set()
    if program.is_model():
        model = program.make_model(program.init_inputs(0), 0).to(device)
        function, state = model, state_of(model)
        trained = {name for name, own in model.named_parameters() if own.requires_grad}
    draws = _Draws()
    with program.running(), torch.no_grad():
        with draws:
            inputs = draw_inputs(program, device)
        plain = [leaf for leaf in leaves(inputs) if draws.is_plain(leaf)]
        outputs = [leaf for leaf in leaves(function(*inputs)) if leaf is not None]
    if not outputs or not all(isinstance(output, torch.Tensor) for output in outputs):
        raise Complaint("runtime", "it must return a tensor, or several")

    names = list(inspect.signature(getattr(function, "forward", function)).parameters)
    names += [f"input{at}" for at in range(len(names), len(inputs))]
    # If some inputs ask for a gradient, the others get none.
    asking = [leaf for leaf in leaves(inputs) if getattr(leaf, "requires_grad", False)]
    operands = [
        operand_of(name, leaf, "plain" if any(leaf is found for found in plain) else "drawn")
        | {"is_frozen": bool(asking) and not any(leaf is found for found in asking)}
        for name, argument in zip(names, inputs, strict=False)
        for leaf in filter(is_operand, leaves(argument))
    ]
    operands += [
        operand_of(name, tensor, "fixed") | {"is_frozen": name not in trained}
        for name, tensor in state.items()
    ]
    return operands + [operand_of("out", output, "output") for output in outputs]


def operand_of(name: str, value: Any, origin: str) -> Json:
    name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
    if not isinstance(value, torch.Tensor):
        kind, shown = _SCALARS[type(value)], value if math.isfinite(value) else None
        return {"name": name, "dtype": kind, "dims": None, "origin": origin, "value": shown}
    dtype = str(value.dtype).removeprefix("torch.")
    offset = int(value.storage_offset()) % (_ALIGNMENT // value.dtype.itemsize)
    is_dense = value.dim() == 0 or (value.is_contiguous() and offset == 0)
    layout = None if is_dense else (value.stride(), offset)
    return {"name": name, "dtype": dtype, "dims": value.shape, "layout": layout, "origin": origin}
