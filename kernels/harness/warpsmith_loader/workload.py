"""A workload's operands, as the judge lays them out and as Python code takes them."""

import ctypes
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch

from . import device
from .complaint import Json


@dataclass
class Operand:
    name: str
    dtype: torch.dtype
    # Among the tensors, or among the scalars.
    place: int
    dims: list[int] | None
    strides: list[int]
    is_input: bool
    is_written: bool
    is_scratch: bool
    takes_gradient: bool
    gradient_of: str | None
    # For an input that the loader fills: `plain`, `drawn`, `fixed`, a pattern, or a file.
    origin: Any

    @classmethod
    def of(cls, found: Json) -> "Operand":
        own: Json = {field.name: found[field.name] for field in fields(cls)}
        own["dtype"] = getattr(torch, found["dtype"])
        own["dims"] = None if found["is_scalar"] else found["dims"]
        return cls(**own)

    def tensor_at(self, address: int, is_dense: bool = True) -> torch.Tensor:
        """Only the copy that a candidate or a baseline is given has the operand's own strides."""
        dims = self.dims or []
        if 0 in dims:
            return torch.empty(dims, dtype=self.dtype, device=device.NAME)
        dense = [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]
        return device.tensor_at(address, self.dtype, dims, dense if is_dense else self.strides)

    def scalar_of(self, bits: int) -> Any:
        if self.dtype.is_floating_point:
            return struct.unpack("=d", struct.pack("=q", bits))[0]
        return bool(bits) if self.dtype == torch.bool else bits

    def bits_of(self, value: Any) -> int:
        if self.dtype.is_floating_point:
            return int(struct.unpack("=Q", struct.pack("=d", float(value)))[0])
        return int(value) % 2**64


class Workload:
    def __init__(self, plan: Json, library: ctypes.CDLL) -> None:
        self.axes: dict[str, int] = dict(plan["axes"])
        self.case: Json | None = plan["case"]
        self.operands = [Operand.of(found) for found in plan["operands"]]
        self.inputs = [operand for operand in self.operands if operand.is_input]
        self.outputs = [operand for operand in self.operands if not operand.is_input]
        self.written = [operand for operand in self.operands if operand.is_written]
        # The same without the gradients.
        self.arguments = [operand for operand in self.inputs if not operand.gradient_of]
        self.results = [operand for operand in self.outputs if not operand.gradient_of]
        self.has_gradients = len(self.results) < len(self.outputs)
        self._library = library

    def lap(self) -> None:
        """Tells the timer that the forward pass has been launched."""
        if self._library.ws_lap():
            raise RuntimeError("the forward pass has left the device with an error")

    def values(self, scalars: Sequence[int], tensors: Sequence[int], dense: bool) -> list[Any]:
        """Every operand of one call, inputs first."""
        return [
            o.scalar_of(scalars[o.place])
            if o.dims is None
            else o.tensor_at(tensors[o.place], dense)
            for o in self.operands
        ]

    def master(self, operand: Operand) -> torch.Tensor:
        return operand.tensor_at(self._locate(operand)[0])

    def expected(self, operand: Operand) -> torch.Tensor:
        return operand.tensor_at(self._locate(operand)[1])

    def actual(self, operand: Operand) -> torch.Tensor:
        """What the last call of a candidate or a baseline wrote."""
        return operand.tensor_at(self._locate(operand)[2])

    def _locate(self, operand: Operand) -> list[int]:
        copies = (ctypes.c_uint64 * 3)()
        self._library.ws_locate(operand.place, copies)
        return list(copies)
