"""The inputs that a problem makes for itself: by `get_inputs`, by a function, or from files."""

from pathlib import Path
from typing import Any

import torch

from . import device, patterns
from .complaint import Complaint, Json
from .describe import draw_inputs, is_operand
from .program import Program, leaves, mapped
from .workload import Operand, Workload


class Inputs:
    # Whether a candidate's function, too, takes them as the problem's own code does.
    is_for_all_code = False

    def __init__(self, workload: Workload, reference: Program | None, maker: str | None) -> None:
        """`maker` names the reference's function that makes inputs, if it has one."""
        self._workload, self._reference, self._maker = workload, reference, maker
        self._drawn = [o for o in workload.inputs if o.origin in ("plain", "drawn")]
        # The arguments of `get_inputs`, with a marker for each operand.
        self._nesting: list[Any] | None = None
        self._patterned: list[Operand] = []
        for operand in workload.inputs:
            match operand.origin:
                case {"file": file}:
                    self._store(operand, _read_file(**file))
                case {"pattern": _}:
                    self._patterned.append(operand)

    def set_state(self, state: dict[str, torch.Tensor]) -> None:
        fixed = [operand for operand in self._workload.inputs if operand.origin == "fixed"]
        for operand, tensor in zip(fixed, state.values(), strict=False):
            self._store(operand, tensor)

    def draw(self, variation: Json | None, seed: int, scalars: list[int]) -> bool:
        """Fills the masters and `scalars`. False if a variation changed nothing."""
        torch.manual_seed(seed)
        varied = variation is None
        for operand, value in zip(self._drawn, self._make(scalars), strict=True):
            if operand.dims is None:
                scalars[operand.place] = operand.bits_of(value)
                continue
            master = self._store(operand, value)
            if variation and _may_vary(master):
                varied |= _give_signs(master)
                if variation["scale"] != 1:
                    master *= variation["scale"]
                    varied = True
        for operand in self._patterned:
            patterns.fill(self._workload.master(operand), operand.origin["pattern"])
        device.synchronize()
        return varied

    def arguments(self, values: list[Any]) -> list[Any]:
        """The inputs as the problem's own code takes them."""
        if self._nesting is None:
            return values
        remaining = iter(values)
        return list(mapped(self._nesting, lambda x: next(remaining) if x is ... else x))

    def accepted(self, result: Any, operand: Operand) -> Any:
        """A candidate's result, as it is held to an output's declaration."""
        return result

    def _make(self, scalars: list[int]) -> list[Any]:
        if not self._drawn or not self._reference:
            return []
        with self._reference.running():
            if self._maker is None:
                drawn = draw_inputs(self._reference, device.NAME)
                self._nesting = mapped(drawn, lambda x: ... if is_operand(x) else x)
                return list(filter(is_operand, leaves(drawn)))
            given = [o for o in self._workload.inputs if o.dims is None and not o.origin]
            known = {o.name: o.scalar_of(_signed(scalars[o.place])) for o in given}
            make = getattr(self._reference.module, self._maker)
            made = make(self._workload.axes | known, torch.device(device.NAME))
        return [made[operand.name] for operand in self._drawn]

    def _store(self, operand: Operand, value: torch.Tensor) -> torch.Tensor:
        if list(value.shape) != operand.dims:
            said = f"the input {operand.name} came as {list(value.shape)}, not {operand.dims}"
            raise Complaint("runtime", said)
        return copy_into(self._workload.master(operand), value.detach())


def copy_into(target: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """PyTorch cannot copy packed FP4 in every layout, but can its bytes."""
    if value.dtype == target.dtype and value.dtype.itemsize == 1:
        target.view(torch.uint8).copy_(value.view(torch.uint8))
        return target
    return target.copy_(value)


def _signed(bits: int) -> int:
    return bits - 2**64 if bits >= 2**63 else bits


def _may_vary(tensor: torch.Tensor) -> bool:
    """Whole numbers are masks, labels or counts, whatever their type."""
    if not tensor.dtype.is_floating_point or tensor.dtype.itemsize == 1:
        return False
    return bool(tensor.frac().any())


def _give_signs(tensor: torch.Tensor) -> bool:
    """The sign depends on the value alone, so that a symmetric matrix stays symmetric."""
    least, most = (end.item() for end in tensor.aminmax())
    if least < 0:
        return False
    for piece in tensor.view(-1).split(1 << 26):
        piece *= 1 - 2 * ((piece.double() * (127.5 / most)).floor() % 2)
    return True


def _read_file(path: str, key: str) -> torch.Tensor:
    from safetensors import safe_open

    with safe_open(Path(path), framework="pt") as file:
        tensor: torch.Tensor = file.get_tensor(key)
    return tensor
