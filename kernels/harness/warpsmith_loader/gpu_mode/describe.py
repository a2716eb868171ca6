"""Learns a task's operands at each of its cases."""

import json
from typing import Any

import torch

from ..choices import Watcher
from ..complaint import Complaint, Json, complaint_of
from ..describe import operand_of
from ..program import Program, leaves
from . import elsewhere
from .data import tensors_in
from .task import Task

# src/problem/formats/gpu_mode.rs puts it beside the reference.
_CASES = "warpsmith-cases.json"


def describe(spec: Json, device: str) -> Json:
    program = Program(spec, suffix="_described")
    cases = json.loads(program.path.with_name(_CASES).read_bytes())
    try:
        program.load()
        assert program.task
        with program.running(), torch.no_grad():
            found = [_operands(program.task, case, device) for case in cases]
    except Exception as error:
        raise complaint_of(error, str(program.path)) from None
    return {"workloads": [{"axes": {}, "operands": operands} for operands in found]}


def _operands(task: Task, case: Json, device: str) -> list[Json]:
    data, is_unset = task.generate(case, device)
    tensors = tensors_in(data, "data")
    versions = {name: tensor._version for name, tensor in tensors.items()}
    inputs = [operand_of(name, tensor, "drawn") for name, tensor in tensors.items()]
    reads = _Reads()
    with elsewhere.on(device), reads:
        outputs = leaves(task.run(data))
    if not outputs or not all(isinstance(output, torch.Tensor) for output in outputs):
        raise Complaint("runtime", "`ref_kernel` must return a tensor, or several")
    for operand, (name, tensor) in zip(inputs, tensors.items(), strict=True):
        fits = any((own.shape, own.dtype) == (tensor.shape, tensor.dtype) for own in outputs)
        is_room = is_unset(tensor) or (fits and not reads.has_read(tensor))
        operand["is_scratch"] = is_room or tensor._version > versions[name]
    # The judge learns only of the first input that a call changes, so these must hide no other.
    inputs.sort(key=lambda operand: operand["is_scratch"])
    if all(tensor.dtype != torch.float64 for tensor in tensors.values()):
        # FP64 is then the reference's own precaution, which a kernel need not pay for.
        outputs = [own.float() if own.dtype == torch.float64 else own for own in outputs]
    return inputs + [operand_of("out", output, "output") for output in outputs]


class _Reads(Watcher):
    """Notes the memory whose values any operator takes."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._read: set[int] = set()

    def has_read(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage()._cdata in self._read

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func._overloadpacket.__name__
        if not func.is_view and not name.endswith("_like") and not name.startswith("new_"):
            taken = filter(torch.is_tensor, leaves([args, kwargs]))
            self._read.update(own.untyped_storage()._cdata for own in taken)
        return func(*args, **(kwargs or {}))
