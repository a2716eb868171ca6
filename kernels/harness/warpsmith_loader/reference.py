"""The side that writes the expected values, and can say how far to trust them."""

import contextlib
import copy
import ctypes
from collections.abc import Callable
from typing import Any

import torch

from . import calibration, choices, device, parameters
from .complaint import Complaint, Json
from .inputs import Inputs
from .program import Program
from .side import Side
from .workload import Operand, Workload


class Reference(Side):
    takes_dense_inputs = True
    operations: Json | None = None

    def prepare(
        self, workload: Workload, inputs: Inputs, problem: Program | None, seed: int
    ) -> None:
        super().prepare(workload, inputs, problem, seed)
        self.operations = None
        if self.model is not None:
            parameters.randomize_constants(self.model)

    def errors(self, scalars: list[int], is_usual: bool, most_error: float) -> list[float]:
        """For each written tensor, on the inputs that the masters hold now."""
        wide = [o for o in self._workload.inputs if o.dims is not None and o.dtype.itemsize > 1]
        if not is_usual and any(self._workload.master(o).isinf().any() for o in wide):
            with calibration.NanWatch() as watch:  # type: ignore[no-untyped-call]
                self._again(scalars, in_fp64=False)
            if watch.has_seen_nan:
                return [1.0] * len(self._workload.written)
        exact = self._again(scalars, in_fp64=True)
        own = map(self._workload.expected, self._workload.written)
        errors = list(map(calibration.error, own, exact))
        takes_fp32 = any(o.dims and o.dtype == torch.float32 for o in self._workload.inputs)
        if takes_fp32 and self.operations and self.operations["allows_tf32"]:
            with calibration.InTf32():  # type: ignore[no-untyped-call]
                narrowed = map(calibration.error, self._again(scalars, in_fp64=False), exact)
            pairs = zip(errors, narrowed, strict=True)
            errors = [new if old < new <= most_error else old for old, new in pairs]
        return errors

    def answer_exactly(self, scalars: list[int]) -> None:
        """Replaces the last call's outputs with the results in FP64."""
        self._overwrite(self._workload.actual, self._again(scalars, in_fp64=True))

    def reconsider(self, scalars: list[int]) -> bool:
        """Expects the last call's choices where they are as right. True for an ambiguous draw."""
        workload = self._workload
        actual = [workload.actual(operand) for operand in workload.written]
        values, is_ambiguous = choices.reconsider(lambda wide: self._again(scalars, wide), actual)
        self._overwrite(workload.expected, values)
        return is_ambiguous

    def objection(self, scalars: list[int], of_expected: bool) -> str | None:
        """What its `check` has against the last call's outputs, or against its own."""
        workload, check = self._workload, self.program.checker()
        assert check
        inputs = self._inputs.arguments(self._values(scalars, torch.clone)[: len(workload.inputs)])
        written = workload.expected if of_expected else workload.actual
        try:
            with self.program.running(), torch.no_grad():
                answer = check(inputs, [written(operand).clone() for operand in workload.written])
                return None if answer is None or answer else "returned False"
        except Exception as error:
            return f"raised {type(error).__name__}: {' '.join(str(error).split())[:400]}"
        finally:
            device.synchronize()

    def _again(self, scalars: list[int], in_fp64: bool) -> list[torch.Tensor]:
        """Runs on copies of the masters, and returns each written tensor."""
        values = self._values(scalars, calibration.widened if in_fp64 else torch.clone)
        function = self._function
        if in_fp64 and self.model is not None:
            function = copy.deepcopy(self.model).double()
        precision = calibration.in_wider(torch.float64) if in_fp64 else contextlib.nullcontext()
        with self.program.running(), precision:
            results = self._compute(values, function)
        in_place = [v for o, v in zip(self._workload.inputs, values, strict=False) if o.is_written]
        return [torch.as_tensor(own, device=device.NAME).detach() for own in in_place + results]

    def _overwrite(
        self, target: Callable[[Operand], torch.Tensor], values: list[torch.Tensor]
    ) -> None:
        for operand, value in zip(self._workload.written, values, strict=True):
            target(operand).copy_(value.reshape(operand.dims or []))
        device.synchronize()

    def _values(self, scalars: list[int], copied: Any) -> list[Any]:
        workload = self._workload
        return [
            o.scalar_of(ctypes.c_int64(scalars[o.place]).value)
            if o.dims is None
            else copied(workload.master(o) if o.is_input else workload.expected(o))
            for o in workload.inputs + (workload.outputs if self._takes_outputs else [])
        ]

    def _run(self, values: list[Any], tensors: Any) -> None:
        operands = zip(self._workload.operands, values, strict=True)
        read_only = [v for o, v in operands if o.dims is not None and not o.is_written]
        results = None
        if self.operations is None:
            counter = calibration.OperationCounter()
            # Compiled code and a few operators cannot be watched. A real fault comes again below.
            with contextlib.suppress(Exception), counter:
                results = self._compute(values, self._function)
            self.operations = counter.as_json()
        if results is None:
            results = self._compute(values, self._function)
        self.copies_inputs |= any(tensor._version > 0 for tensor in read_only)
        targets = values[len(self._workload.inputs) :]
        for operand, target, result in zip(self._workload.outputs, targets, results, strict=True):
            result = torch.as_tensor(result).detach()
            if result.numel() != target.numel():
                said = f"{operand.name} came as {list(result.shape)}, not {operand.dims}"
                raise Complaint("runtime", said)
            target.copy_(result.reshape(target.shape))
