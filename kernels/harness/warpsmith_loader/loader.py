"""Answers the runner: each request of src/judge/protocol/request.rs is a method here."""

import ctypes
import json
import os
import secrets
import sys
import types

from . import compilers, describe, device
from .complaint import Json, complaint_of
from .conduct import Watch
from .inputs import Inputs
from .program import Program, state_of
from .side import Reference, Side
from .workload import Workload

_Handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


class Loader:
    def __init__(self, triton: compilers.Triton) -> None:
        self._triton = triton
        self._sides: dict[str, Side] = {}
        self._watch: Watch | None = None
        self._answer = ctypes.create_string_buffer(0)
        # Of the models' parameters.
        self._seed = secrets.randbits(31)

    def answer(self, request: bytes) -> bytes:
        ((name, fields),) = json.loads(request).items()
        try:
            answer = getattr(self, name)(**fields)
        except BaseException as error:
            side = self._sides.get(fields.get("role", "reference"))
            answer = complaint_of(error, str(side.program.path) if side else None).as_json()
        return json.dumps(answer).encode()

    def has_library(self) -> bool:
        return hasattr(self, "_library")

    def hand_over(self, socket: int) -> None:
        """The library reads the socket from now on, and passes on all but its own calls."""

        def pass_on(request: bytes) -> int:
            self._answer = ctypes.create_string_buffer(self.answer(request))
            return ctypes.addressof(self._answer)

        self._library.ws_serve(socket, _Handler(pass_on))

    def prebuild(self, spec: Json) -> Json:
        return compilers.prebuild(spec)

    def select(self, card: str) -> Json:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
        return {}

    def describe(self, spec: Json, shapes: list[dict[str, int]], device: str) -> Json:
        return describe.describe(spec, shapes, device)

    def serve(self, library: str, preload: list[str]) -> Json:
        # Global, so that a kernel can use the driver API without linking to it.
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        self._library = ctypes.CDLL(library)
        return {}

    def begin(self, workload: Json, reference: Json | None, maker: str | None) -> Json:
        """Starts on a workload that the library has allocated."""
        self._workload = Workload(workload, self._library)
        self._problem = None
        if reference:
            self._problem = self._load("reference", reference).program
        self._inputs = Inputs(self._workload, self._problem, maker)
        if reference:
            self._prepare("reference")
            if (model := self._sides["reference"].model) is not None:
                self._inputs.set_state(state_of(model))
        device.synchronize()
        return {"launch": self._address("reference") if reference else None}

    def load(self, role: str, spec: Json) -> Json:
        """Makes a candidate or a baseline ready for the workload."""
        if not spec["is_reference"] and not self._watch:
            self._watch = Watch(self._watched_modules())
        self._load(role, spec)
        self._prepare(role)
        self._check_conduct(role)
        device.synchronize()
        return {"launch": self._address(role)}

    def draw(self, variation: Json | None, scalars: list[int]) -> Json:
        varied = self._inputs.draw(variation, secrets.randbits(63), scalars)
        return {"varied": varied, "scalars": scalars}

    def debrief(self, role: str) -> Json:
        """What came of the last call."""
        side = self._sides[role]
        side.results.clear()
        tuned, self._triton.trials = self._triton.trials > 0, 0
        if side.complaint:
            raise side.complaint
        self._check_conduct(role)
        if isinstance(side, Reference):
            return {"tuned": tuned, "operations": side.operations}
        return {"tuned": tuned}

    def calibrate(self, scalars: list[int]) -> Json:
        reference = self._sides["reference"]
        assert isinstance(reference, Reference)
        try:
            errors = reference.errors(scalars)
        except Exception as error:
            return {"errors": [], "obstacle": str(error).strip().partition("\n")[0]}
        finally:
            device.release_cached_memory()
        return {"errors": errors}

    def _load(self, role: str, spec: Json) -> Side:
        """A problem that is only code is loaded anew for each workload, with its sizes."""
        sized = spec["is_reference"] and spec["axes_are_constants"]
        if sized or role not in self._sides:
            program = Program(spec, self._workload.axes if sized else None)
            self._sides[role] = (Reference if role == "reference" else Side)(program)
            program.load()
        return self._sides[role]

    def _prepare(self, role: str) -> None:
        self._sides[role].prepare(self._workload, self._inputs, self._problem, self._seed)
        if role != "reference" and self._sides[role].program.spec["is_reference"]:
            self._sides[role].copies_inputs = self._sides["reference"].copies_inputs

    def _address(self, role: str) -> int | None:
        return ctypes.cast(self._sides[role].callback, ctypes.c_void_p).value

    def _check_conduct(self, role: str) -> None:
        if self._watch and not self._sides[role].program.spec["is_reference"]:
            self._watch.check()

    def _watched_modules(self) -> list[types.ModuleType]:
        prefixes = (
            f"{__package__}.",
            "warpsmith_reference.",
            "warpsmith_baseline.",
            "triton.testing",
        )
        return [module for name, module in sys.modules.items() if name.startswith(prefixes)]
