"""Compiles that Python code starts by itself: getting ready for them, and noticing them."""

import contextlib
import functools
import importlib.util
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .complaint import Json, complaint_of
from .program import Program


class Triton:
    """Counts the autotuner's trials, and keeps `signal` in place during each compile."""

    def __init__(self, signal: Path) -> None:
        self.trials = 0
        if not importlib.util.find_spec("triton"):
            return
        import triton

        def signalling(compile_: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(compile_)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                signal.touch()
                try:
                    return compile_(*args, **kwargs)
                finally:
                    signal.unlink(missing_ok=True)

            return wrapper

        triton.compile = triton.compiler.compile = signalling(triton.compiler.compile)
        bench = triton.runtime.Autotuner._bench

        def counting(*args: Any, **kwargs: Any) -> Any:
            self.trials += 1
            return bench(*args, **kwargs)

        triton.runtime.Autotuner._bench = counting

    def warm_ups(self) -> list[Callable[[], Any]]:
        """Any of them may fail, since they reach below what Triton promises to keep."""
        try:
            from . import warm_up
        except ImportError:
            return []
        return [warm_up.build_driver_glue, warm_up.compile_a_kernel]


def prebuild(spec: Json) -> Json:
    """Imports a file in a copy of this process that sees no GPU.

    The C++ extensions that it builds are then ready when it is imported with the GPU held.
    """
    answer, sent = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
            Program(spec).load()
        except RuntimeError as error:
            # Any other failure may be for want of the GPU, and will come again if it is not.
            if "Error building extension" in str(error):
                with open(sent, "w") as pipe:
                    json.dump(complaint_of(error).as_json(), pipe)
        finally:
            os._exit(0)
    os.close(sent)
    with open(answer) as pipe:
        said = pipe.read()
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    return dict(json.loads(said or "{}"))
