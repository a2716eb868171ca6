"""Turns a program into a launch callback of the judge's library."""

import contextlib
import ctypes
import time
from collections.abc import Callable
from typing import Any

import torch

from . import device, gradients
from .complaint import Complaint, complaint_of
from .conduct import check_result
from .inputs import Inputs
from .program import Program, leaves, state_of
from .workload import Workload

_Launch = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.POINTER(ctypes.c_int64), ctypes.POINTER(ctypes.c_uint64), ctypes.c_void_p
)


class Side:
    """A candidate or a baseline, whose results the judge reads where they lie."""

    takes_dense_inputs = False

    def __init__(self, program: Program) -> None:
        self.program = program
        self.callback = _Launch(self._launch)
        # Of the last call: why it failed, and what must live until the judge has read it.
        self.complaint: Complaint | None = None
        self.results: list[Any] = []
        self.model: torch.nn.Module | None = None
        # A problem's own code may use its inputs as scratch, and is then given copies.
        self.copies_inputs = False
        # What the next call is to be instead: this many, which it times, or a capture.
        self.repeats, self.captures = 0, False
        self.call_us: float | None = None
        # Its model's name for each of the reference's parameters and buffers.
        self.state_names: list[str | None] = []

    def prepare(
        self, workload: Workload, inputs: Inputs, problem: Program | None, seed: int
    ) -> None:
        self._workload, self._inputs, self.model = workload, inputs, None
        self._takes_outputs: bool | None = False
        # What replays its CUDA graph, and the results that this writes.
        self._graph: tuple[Callable[[], None], list[Any]] | None = None
        if self.program.is_model():
            arguments = (problem or self.program).init_inputs(seed)
            self.model = self.program.make_model(arguments, seed).to(device.NAME)
            self.state_names = list(state_of(self.model))
        elif not (self._is_the_problems() and hasattr(self.program.module, "get_inputs")):
            names = ([o.name for o in side] for side in (workload.arguments, workload.results))
            takes_outputs = self.program.takes_outputs(*names)
            if takes_outputs and workload.has_gradients:
                raise Complaint("compile", "for `backward`, it must return its outputs")
            self._takes_outputs = not workload.has_gradients and takes_outputs
        self._function = self.program.entry() if self.model is None else self.model
        if self.program.spec["is_compiled"]:
            with self.program.running():
                self._function = torch.compile(self._function, dynamic=False)
            # Past its usual limit of 8 shapes it would fall back on eager PyTorch without a word.
            torch._dynamo.config.cache_size_limit = 1024
            torch._dynamo.config.accumulated_cache_size_limit = 4096

    def returns_outputs(self) -> bool:
        return not self._takes_outputs

    def _launch(self, scalars: Any, tensors: Any, stream: int) -> int:
        try:
            with device.on_stream(stream), self.program.running():
                self._run(self._workload.values(scalars, tensors, self.takes_dense_inputs), tensors)
        except BaseException as error:
            self.complaint = complaint_of(error, str(self.program.path))
        return 0

    def _run(self, values: list[Any], tensors: Any) -> None:
        if self.repeats:
            return self._repeat(values)
        if self.captures:
            self.captures, results = False, self.results
            self._graph = device.capture(lambda: results.extend(self._results(values))), [*results]
            return None
        if self._graph:
            self._graph[0]()
        self.results = [*self._graph[1]] if self._graph else self._results(values)
        for operand, result in zip(self._workload.outputs, self.results, strict=False):
            tensors[operand.place] = result.data_ptr()
        return None

    def _repeat(self, values: list[Any]) -> None:
        count, self.repeats = self.repeats, 0
        caller = self._both_passes if self._workload.has_gradients else self._caller
        call = caller(values, self._function)
        with self._gradient_mode():
            started = time.perf_counter()
            for _ in range(count):
                call()
            device.synchronize()
            self.call_us = 1e6 * (time.perf_counter() - started) / count

    def _results(self, values: list[Any]) -> list[torch.Tensor]:
        """Makes a call, and returns the outputs unless it has written them in place."""
        results = self._compute(values, self._function)
        if self._takes_outputs:
            return []
        dense = []
        for operand, result in zip(self._workload.outputs, results, strict=True):
            if self._is_the_problems():
                result = torch.as_tensor(result, device=device.NAME).to(operand.dtype)
                result = result.reshape(operand.dims or [])
            result = self._inputs.accepted(result, operand)
            check_result(result, operand.name, operand.dtype, operand.dims or [], device.NAME)
            # Timed, since a view has yet to move the data that a dense output asks for.
            dense.append(result.resolve_neg().contiguous())
        return dense

    def _compute(self, values: list[Any], function: Callable[..., Any]) -> list[Any]:
        """Returns the outputs, however the code delivers them."""
        if self._workload.has_gradients:
            return self._both_passes(values, function)()
        given = values[len(self._workload.inputs) :]
        with self._gradient_mode():
            if self._takes_outputs is None:
                self._learn_convention(values, function, given)
                if self._takes_outputs:
                    return given
            returned = self._caller(values, function)()
        return given if self._takes_outputs else self._listed(returned)

    def _both_passes(self, values: list[Any], function: Any) -> Callable[[], list[Any]]:
        parameters = None
        if self.model is not None:
            model = getattr(function, "_orig_mod", function)
            own = dict(model.named_parameters(remove_duplicate=False))
            parameters = [own.get(name) for name in self.state_names]

        def forward(inputs: list[Any]) -> list[Any]:
            return self._listed(self._caller(inputs, function)())

        workload, is_watched = self._workload, self.program.spec["role"] == "reference"
        return lambda: gradients.both_passes(workload, values, parameters, forward, is_watched)

    def _listed(self, returned: Any) -> list[Any]:
        outputs = self._workload.results
        if isinstance(returned, dict) and all(o.name in returned for o in outputs):
            returned = [returned[o.name] for o in outputs]
        results = [leaf for leaf in leaves(returned) if leaf is not None] if outputs else []
        if len(results) != len(outputs):
            names = ", ".join(o.name for o in outputs)
            raise Complaint("conduct", f"it returned {len(results)} values, and must give {names}")
        return results

    def _learn_convention(
        self, values: list[Any], function: Callable[..., Any], given: list[Any]
    ) -> None:
        """Hands `run(*args)` its outputs. If it refuses them or returns others, it gets none."""
        self._takes_outputs = True
        try:
            returned = self._caller(values, function)()
        except (TypeError, ValueError):
            self._takes_outputs = not given
            if not given:
                raise
        else:
            ours = {output.data_ptr() for output in given}
            made = [leaf for leaf in leaves(returned) if isinstance(leaf, torch.Tensor)]
            self._takes_outputs = not given or all(leaf.data_ptr() in ours for leaf in made)

    def _caller(self, values: list[Any], function: Callable[..., Any]) -> Callable[[], Any]:
        operands = self._workload.arguments
        inputs = values[: len(operands)]
        if self.copies_inputs:
            inputs = [
                value.clone() if o.dims is not None and not o.is_written else value
                for o, value in zip(operands, inputs, strict=True)
            ]
        if self._takes_outputs:
            inputs = inputs + values[len(operands) :]
        elif self.model is not None or self._is_the_problems() or self._inputs.is_for_all_code:
            inputs = self._inputs.arguments(inputs)
        return lambda: function(*inputs)

    def _gradient_mode(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if self.model is None else torch.no_grad()

    def _is_the_problems(self) -> bool:
        return bool(self.program.spec["is_reference"])
