"""What goes back to the judge when Python code fails."""

import sys
import traceback
from pathlib import Path
from typing import Any, Literal

Json = dict[str, Any]
Phase = Literal["compile", "runtime", "conduct"]

_OWN = str(Path(__file__).parent)
# Raised by Triton and by torch.compile, whose modules need not have been imported.
_COMPILE_ERRORS = {"CompilationError", "PTXASError", "OutOfResources", "BackendCompilerFailed"}
# cudaErrorMemoryAllocation, as PyTorch's AcceleratorError carries it.
_NO_MEMORY = 2


class Complaint(Exception):
    def __init__(
        self, phase: Phase, message: str, line: int | None = None, cause: str | None = None
    ) -> None:
        super().__init__(message)
        self.phase, self.line, self.cause = phase, line, cause

    def as_json(self) -> Json:
        fields = {"phase": self.phase, "message": str(self), "line": self.line, "cause": self.cause}
        return {"complaint": fields}


def complaint_of(error: BaseException, file: str | None = None) -> Complaint:
    """Also prints the traceback. The line is the last that it passes in `file`."""
    if isinstance(error, Complaint):
        return error
    report = traceback.TracebackException.from_exception(error)
    outside = [frame for frame in report.stack if not frame.filename.startswith(_OWN)]
    report.stack[:] = outside or report.stack
    print("".join(report.format()), file=sys.stderr, flush=True)
    lines = [frame.lineno for frame in report.stack if frame.filename == file]

    classes = {base.__name__ for base in type(error).__mro__}
    compiling = (
        isinstance(error, SyntaxError | ImportError)
        or not classes.isdisjoint(_COMPILE_ERRORS)
        or "Error building extension" in str(error)
    )
    said = str(error).strip()
    if "CompilationError" not in classes and not compiling:
        # PyTorch follows a CUDA error with a paragraph of general advice.
        said = said.partition("\n")[0]
    if "CompilationError" in classes and str(error.__cause__ or "") not in said:
        said += f"\n{error.__cause__}"
    message = f"{type(error).__name__}: {said}"
    is_full = "OutOfMemoryError" in classes or getattr(error, "error_code", None) == _NO_MEMORY
    line, cause = lines[-1] if lines else None, "out_of_memory" if is_full else None
    # CUDA's own words for cudaErrorStreamCaptureUnjoined.
    cause = "stream" if "capturing stream has unjoined work" in said else cause
    return Complaint("compile" if compiling else "runtime", message, line, cause)
