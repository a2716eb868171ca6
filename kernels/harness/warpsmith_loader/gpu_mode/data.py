"""A task's `data`, taken apart into the judge's operands and put together again for each call."""

import copy
import re
import secrets
from collections.abc import Iterator
from typing import Any

import torch

from .. import device
from ..complaint import Complaint, Json
from ..inputs import Inputs, copy_into
from ..program import Program
from ..workload import Operand, Workload

# Added to a case's seed. It is small because some tasks add the seed to their values.
_SEEDS = 1 << 16
# As in the judge's library: all ones is NaN in every floating-point type.
_POISON = 0xFF


class TaskInputs(Inputs):
    is_for_all_code = True

    def __init__(self, workload: Workload, reference: Program) -> None:
        super().__init__(workload, reference, None)
        self._program = reference
        self._masters = [workload.master(operand) for operand in workload.inputs]
        # The data of the last draw, with a stand-in for each operand.
        self._places = [object() for _ in workload.inputs]
        self._template: Any = None

    def draw(self, variation: Json | None, seed: int, scalars: list[int]) -> bool:
        """The task's tolerance is stated for its own data, so there are no variations."""
        if variation:
            return False
        assert self._program.task and self._workload.case is not None
        arguments = dict(self._workload.case)
        if self._program.task.takes_seed() or "seed" in arguments:
            arguments["seed"] = arguments.get("seed", 0) + secrets.randbelow(_SEEDS)
        torch.manual_seed(seed)
        with self._program.running():
            data, is_unset = self._program.task.generate(arguments, device.NAME)
        found, operands = tensors_in(data, "data"), self._workload.inputs
        if set(found) != {operand.name for operand in operands}:
            raise Complaint("runtime", "`generate_input` gives other tensors at each seed")
        for operand in operands:
            master = self._store(operand, found[operand.name])
            if is_unset(found[operand.name]):
                master.view(-1).view(torch.uint8).fill_(_POISON)
        self._template = _with(data, [found[o.name] for o in operands], self._places)
        device.synchronize()
        return True

    def arguments(self, values: list[Any]) -> list[Any]:
        given = map(self._as_generated, self._workload.inputs, self._masters, values)
        return [_with(self._template, self._places, list(given))]

    def accepted(self, result: Any, operand: Operand) -> Any:
        """A task's check takes a result in another width."""
        is_alike = type(result) is torch.Tensor and (
            result.is_floating_point() == operand.dtype.is_floating_point
        )
        return result.to(operand.dtype) if is_alike else result

    @staticmethod
    def _as_generated(operand: Operand, master: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        """The reference is given the masters, which are dense, and which it must not write."""
        would_spoil = operand.is_scratch and value.data_ptr() == master.data_ptr()
        strides = list(value.stride()) if 0 in operand.strides else operand.strides
        if not would_spoil and list(value.stride()) == strides:
            return value
        return copy_into(value.new_empty_strided(value.shape, strides), value)


def tensors_in(value: Any, name: str) -> dict[str, torch.Tensor]:
    """Each tensor once, under an identifier made from the way to it."""
    found: dict[str, torch.Tensor] = {}
    for path, tensor in _walk(value, name, set()):
        path = re.sub(r"\W", "_", path, flags=re.ASCII)
        found[f"{path}_{len(found)}" if path in found else path] = tensor
    return found


def _walk(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, torch.Tensor]]:
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        yield path, value
        return
    members = getattr(value, "__dict__", {})
    if isinstance(value, dict | list | tuple):
        members = value if isinstance(value, dict) else dict(enumerate(value))
    for key, member in members.items():
        yield from _walk(member, f"{path}_{key}", seen)


def _with(nested: Any, old: list[Any], new: list[Any]) -> Any:
    """A copy in which each of `old` is replaced, also inside objects such as a cache's."""
    return copy.deepcopy(nested, dict(zip(map(id, old), new, strict=True)))
