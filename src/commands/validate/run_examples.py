"""`python run_examples.py FILE...` runs the pages' Python examples without a GPU.

Tensors that are asked for on "cuda" are made on the CPU. Each Triton launch is compiled to a cubin
for an H100, exactly as its arguments would specialize it there, and then interpreted, so that an
example's assertions test its kernel. torch.compile traces, and generates no code.

For each file it prints one line of JSON: null, or the line and the message of what went wrong.
"""

import contextlib
import functools
import json
import runpy
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch
import triton
from torch.overrides import TorchFunctionMode
from triton.backends.compiler import GPUTarget
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

# What an H100 gives one block.
SHARED_BYTES = 227 * 1024


class OnCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if kwargs and kwargs.get("device") == "cuda":
            kwargs = {**kwargs, "device": "cpu"}
        return func(*args, **(kwargs or {}))


class Driver:
    """As much of Triton's driver as a compile and the autotuner ask for."""

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """Each config runs once, and all tie."""
        return lambda call, quantiles: call() or [1.0 for _ in quantiles]


def launch(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
    compiled = compile_only(kernel, *args, grid=grid, warmup=True, **kwargs)
    if compiled.metadata.shared > SHARED_BYTES:
        raise triton.OutOfResources(compiled.metadata.shared, SHARED_BYTES, "shared memory")
    # Gluon has no interpreter.
    if not warmup and not kernel.is_gluon():
        interpreter.InterpretedFunction(kernel.fn)[grid](*args, **kwargs)
    return compiled


def call(kernel: Any, *args: Any, **kwargs: Any) -> Any:
    """The interpreter's own way leaves Triton's language patched, and unfit for later compiles."""
    patches = interpreter._patch_lang(kernel.fn)
    try:
        return interpreter.InterpretedFunction(kernel.fn).rewrite()(*args, **kwargs)
    finally:
        patches.restore()


def patch_tensor(tensor: Any, patches: Any) -> None:
    """The interpreter calls `int` on a loop's bound, an array, which NumPy 2.4 refuses."""
    patch_tensor_for_old_numpy(tensor, patches)
    patches.set_attr(tensor, "__index__", lambda own: int(own.handle.data.item()))


compile_only = JITFunction.run
patch_tensor_for_old_numpy = interpreter._patch_lang_tensor


def stand_in() -> None:
    triton.runtime.driver.set_active(Driver())
    JITFunction.run, JITFunction.__call__ = launch, call
    interpreter._patch_lang_tensor = patch_tensor
    setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))  # noqa: B010


def describe(error: BaseException) -> str:
    """Triton wraps an error once for each function on the way to it, and quotes their source."""
    while isinstance(error, triton.CompilationError) and error.__cause__:
        error = error.__cause__
    said = getattr(error, "error_message", None) or str(error)
    return ": ".join([type(error).__name__, *said.strip().splitlines()[:1]])


def fault_of(file: str) -> tuple[int, str] | None:
    try:
        with OnCpu(), contextlib.redirect_stdout(sys.stderr):
            defined = runpy.run_path(file, run_name="__main__")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 0 for frame in frames if frame.filename == file]
        return (lines or [0])[-1], f"it fails with {describe(error)}"
    # A compile hashes its kernel, and each function that the kernel names.
    for name, value in defined.items():
        while isinstance(value, triton.runtime.Autotuner | triton.runtime.Heuristics):
            value = value.fn
        if isinstance(value, JITFunction) and value.hash is None:
            return value.fn.__code__.co_firstlineno, f"{name} is never compiled: launch it"
    return None


if __name__ == "__main__":
    stand_in()
    for example in sys.argv[1:]:
        print(json.dumps(fault_of(example)))
