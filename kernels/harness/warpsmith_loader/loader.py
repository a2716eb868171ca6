"""Answers the runner: each request of src/judge/protocol/request.rs is a method here."""

import contextlib
import ctypes
import json
import os
import secrets
import sys
import types
from collections import Counter, defaultdict

from . import compilers, describe, device, parameters
from .complaint import Complaint, Json, complaint_of
from .conduct import Watch
from .gpu_mode.data import TaskInputs
from .gpu_mode.describe import describe as describe_task
from .inputs import Inputs
from .program import Program, is_task, state_of
from .reference import Reference
from .side import Side
from .workload import Workload

_Handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


class Loader:
    def __init__(self, triton: compilers.Triton, pause: compilers.Pause) -> None:
        self._triton, self._pause = triton, pause
        self._sides: dict[str, Side] = {}
        self._watch: Watch | None = None
        self._answer = ctypes.create_string_buffer(0)
        # By role: how often it has been loaded, and the files that it has read since it was asked.
        self._loads: Counter[str] = Counter()
        self._read: defaultdict[str, dict[str, str]] = defaultdict(dict)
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
        return compilers.prebuild(spec, self._suffix(spec["role"]), self._read[spec["role"]])

    def select(self, card: str) -> Json:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
        return {}

    def wake(self) -> Json:
        # The judge's library will report any failure.
        with contextlib.suppress(OSError):
            ctypes.CDLL("libcuda.so.1").cuInit(0)
        return {}

    def describe(self, spec: Json, shapes: list[dict[str, int]], device: str) -> Json:
        if is_task(spec):
            return describe_task(spec, device)
        return describe.describe(spec, shapes, device)

    def study(self, spec: Json, study: Json) -> Json:
        with self._pause.compiling():
            from .model.study import carry_out
        return carry_out(spec, study, self._read[spec["role"]], self._pause)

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
        if self._problem and self._problem.task:
            self._inputs: Inputs = TaskInputs(self._workload, self._problem)
        else:
            self._inputs = Inputs(self._workload, self._problem, maker)
        if reference:
            self._prepare("reference")
            if (model := self._sides["reference"].model) is not None:
                self._inputs.set_state(state_of(model))
        device.synchronize()
        if not self._problem:
            return {"launch": None}
        if self._workload.has_gradients and self._problem.checker():
            raise Complaint(
                "compile", "its `check` says nothing of gradients: leave out `backward`"
            )
        return {"launch": self._address("reference"), "has_check": bool(self._problem.checker())}

    def load(self, role: str, spec: Json) -> Json:
        """Makes a candidate or a baseline ready for the workload."""
        if not spec["is_reference"] and not self._watch:
            self._watch = Watch(self._watched_modules())
        self._load(role, spec)
        self._prepare(role)
        doubt = self._share_parameters(role)
        self._check_conduct(role)
        device.synchronize()
        return {"launch": self._address(role), "doubt": doubt}

    def repeat(self, role: str, count: int) -> Json:
        self._sides[role].repeats = count
        return {}

    def capture(self) -> Json:
        self._sides["candidate"].captures = True
        return {}

    def files(self, role: str) -> Json:
        read = dict(self._read[role])
        self._read[role].clear()
        return read

    def draw(self, variation: Json | None, scalars: list[int]) -> Json:
        varied = self._inputs.draw(variation, secrets.randbits(63), scalars)
        return {"varied": varied, "scalars": scalars}

    def debrief(self, role: str) -> Json:
        """What came of the last call."""
        side = self._sides[role]
        side.results = []
        tuned, self._triton.trials = self._triton.trials > 0, 0
        complaint, side.complaint = side.complaint, None
        if complaint:
            raise complaint
        self._check_conduct(role)
        if isinstance(side, Reference):
            return {"tuned": tuned, "operations": side.operations}
        return {"tuned": tuned, "call_us": side.call_us, "returns_outputs": side.returns_outputs()}

    def calibrate(self, scalars: list[int], is_usual: bool, most_error: float) -> Json:
        try:
            errors = self._reference().errors(scalars, is_usual, most_error)
        except Exception as error:
            return {"errors": [], "obstacle": str(error).strip().partition("\n")[0]}
        finally:
            device.release_cached_memory()
        return {"errors": errors}

    def answer_exactly(self, scalars: list[int]) -> Json:
        self._reference().answer_exactly(scalars)
        return {}

    def reconsider(self, scalars: list[int]) -> Json:
        return {"is_ambiguous": self._reference().reconsider(scalars)}

    def check(self, scalars: list[int], of_expected: bool) -> Json:
        return {"objection": self._reference().objection(scalars, of_expected)}

    def _reference(self) -> Reference:
        reference = self._sides["reference"]
        assert isinstance(reference, Reference)
        return reference

    def _suffix(self, role: str) -> str:
        """For the names of its operators. The candidate runs under its own."""
        return "" if role == "candidate" else f"_{role}{self._loads[role]}"

    def _share_parameters(self, role: str) -> str | None:
        """Gives a model the reference's. Returns a remark if some have no place in it."""
        side, theirs = self._sides[role], self._reference().model if self._problem else None
        if side.model is None or theirs is None:
            return None
        with side.program.running():
            places, homeless = parameters.adopt(side.model, theirs)
        side.state_names = [places.get(name) for name in state_of(theirs)]
        if not homeless:
            return None
        return (
            f"It has no parameter with the name or the shape of the reference's {homeless[0]}, "
            "and so kept values of its own: give it one."
        )

    def _load(self, role: str, spec: Json) -> Side:
        """A problem that is only code is loaded anew for each workload, with its sizes."""
        sized = spec["is_reference"] and spec["axes_are_constants"]
        if sized or role not in self._sides:
            sizes = self._workload.axes if sized else None
            program = Program(spec, sizes, self._suffix(role), self._read[role])
            self._loads[role] += 1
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
        prefixes = (f"{__package__}.", "triton.testing")
        others = [side.program.module for side in self._sides.values()]
        return others + [found for name, found in sys.modules.items() if name.startswith(prefixes)]
