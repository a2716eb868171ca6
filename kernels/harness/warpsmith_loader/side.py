"""Turns a program into a launch callback of the judge's library."""

import contextlib
import copy
import ctypes
from collections.abc import Callable
from typing import Any

import torch

from . import calibration, device
from .complaint import Complaint, Json, complaint_of
from .conduct import check_result
from .inputs import Inputs
from .program import Program, leaves
from .workload import Workload

_Launch = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.POINTER(ctypes.c_int64), ctypes.POINTER(ctypes.c_uint64), ctypes.c_void_p
)


class Side:
    """A candidate or a baseline, whose results the judge reads where they lie."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.callback = _Launch(self._launch)
        # Of the last call: why it failed, and what must live until the judge has read it.
        self.complaint: Complaint | None = None
        self.results: list[Any] = []
        self.model: torch.nn.Module | None = None
        # A problem's own code may use its inputs as scratch, and is then given copies.
        self.copies_inputs = False

    def prepare(
        self, workload: Workload, inputs: Inputs, problem: Program | None, seed: int
    ) -> None:
        self._workload, self._inputs, self.model = workload, inputs, None
        self._takes_outputs = False
        if self.program.is_model():
            made = self.program.make_model((problem or self.program).init_inputs, seed)
            self.model = made.to(device.NAME)
        elif not (self._is_the_problems() and hasattr(self.program.module, "get_inputs")):
            names = ([o.name for o in side] for side in (workload.inputs, workload.outputs))
            self._takes_outputs = self.program.takes_outputs(*names)

    def _launch(self, scalars: Any, tensors: Any, stream: int) -> int:
        try:
            with device.on_stream(stream):
                self._run(self._workload.values(scalars, tensors), tensors)
        except BaseException as error:
            self.complaint = complaint_of(error, str(self.program.path))
        return 0

    def _run(self, values: list[Any], tensors: Any) -> None:
        results = self._compute(values, self.model)
        if self._takes_outputs:
            return
        for operand, result in zip(self._workload.outputs, results, strict=True):
            if self._is_the_problems():
                result = torch.as_tensor(result, device=device.NAME).to(operand.dtype)
                result = result.reshape(operand.dims or [])
            check_result(result, operand.name, operand.dtype, operand.dims or [], device.NAME)
            # Timed, since a view has yet to move the data that a dense output asks for.
            self.results.append(result.resolve_neg().contiguous())
            tensors[operand.place] = self.results[-1].data_ptr()

    def _compute(self, values: list[Any], model: Callable[..., Any] | None) -> list[Any]:
        """Returns the outputs, however the code delivers them."""
        operands, outputs = self._workload.inputs, self._workload.outputs
        inputs = values[: len(operands)]
        if self.copies_inputs:
            inputs = [
                value.clone() if o.dims is not None and not o.is_written else value
                for o, value in zip(operands, inputs, strict=True)
            ]
        with self.program.switches.applied():
            if self._takes_outputs:
                self.program.entry()(*inputs, *values[len(operands) :])
                return values[len(operands) :]
            if model is not None:
                with torch.no_grad():
                    returned = model(*self._inputs.arguments(inputs))
            elif self._is_the_problems():
                returned = self.program.entry()(*self._inputs.arguments(inputs))
            else:
                returned = self.program.entry()(*inputs)
        if isinstance(returned, dict) and all(o.name in returned for o in outputs):
            returned = [returned[o.name] for o in outputs]
        results = [leaf for leaf in leaves(returned) if leaf is not None] if outputs else []
        if len(results) != len(outputs):
            names = ", ".join(o.name for o in outputs)
            raise Complaint("conduct", f"it returned {len(results)} values, and must give {names}")
        return results

    def _is_the_problems(self) -> bool:
        return bool(self.program.spec["is_reference"])


class Reference(Side):
    """Writes the expected values, and can say how far they are from the truth."""

    operations: Json | None = None

    def prepare(
        self, workload: Workload, inputs: Inputs, problem: Program | None, seed: int
    ) -> None:
        super().prepare(workload, inputs, problem, seed)
        self.operations = None

    def errors(self, scalars: list[int]) -> list[float]:
        """For each written tensor, on the inputs that the masters hold now."""
        workload = self._workload
        values = [
            o.scalar_of(ctypes.c_int64(scalars[o.place]).value)
            if o.dims is None
            else calibration.widened(workload.master(o) if o.is_input else workload.expected(o))
            for o in workload.inputs + (workload.outputs if self._takes_outputs else [])
        ]
        model = None if self.model is None else copy.deepcopy(self.model).double()
        with calibration.in_fp64():
            results = self._compute(values, model)
        in_place = [v for o, v in zip(workload.inputs, values, strict=False) if o.is_written]
        del values
        return [
            calibration.error(workload.expected(operand), torch.as_tensor(true, device=device.NAME))
            for operand, true in zip(workload.written, in_place + results, strict=True)
        ]

    def _run(self, values: list[Any], tensors: Any) -> None:
        operands = zip(self._workload.operands, values, strict=True)
        read_only = [v for o, v in operands if o.dims is not None and not o.is_written]
        results = None
        if self.operations is None:
            counter = calibration.OperationCounter()
            # Compiled code and a few operators cannot be watched. A real fault comes again below.
            with contextlib.suppress(Exception), counter:
                results = self._compute(values, self.model)
            with self.program.switches.applied():
                self.operations = counter.as_json()
        if results is None:
            results = self._compute(values, self.model)
        self.copies_inputs |= any(tensor._version > 0 for tensor in read_only)
        targets = values[len(self._workload.inputs) :]
        for operand, target, result in zip(self._workload.outputs, targets, results, strict=True):
            result = torch.as_tensor(result).detach()
            if result.numel() != target.numel():
                said = f"{operand.name} came as {list(result.shape)}, not {operand.dims}"
                raise Complaint("runtime", said)
            target.copy_(result.reshape(target.shape))
