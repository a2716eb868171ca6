"""Compiles that Python code starts by itself: getting ready for them, and noticing them."""

import contextlib
import functools
import importlib.machinery
import importlib.util
import json
import os
import threading
import time
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from . import device
from .complaint import Json, complaint_of
from .own_files import OwnFiles
from .program import Program


class Pause:
    """Keeps a file in place during each compile.

    The worker then stops the clock, and may lend the card to another call. Its side of that is in
    src/exec/worker/aside.rs.
    """

    def __init__(self, signal: Path) -> None:
        self._signal, self._depth = signal, 0

    def begin(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._signal.write_text("1" if device.has_room_for_others() else "")

    def end(self) -> None:
        self._depth -= 1
        if self._depth > 0:
            return
        try:
            self._signal.unlink()
        except FileNotFoundError:
            back = self._signal.with_suffix(".aside").rename(self._signal.with_suffix(".back"))
            while back.exists():
                time.sleep(0.002)

    def for_good(self) -> None:
        """For a process that is about to exit, which others need not wait for."""
        with contextlib.suppress(Exception):
            if device.has_room_for_others():
                self._signal.write_text("111")

    def confirming(self, compiler: Callable[..., Any]) -> Callable[..., Any]:
        """For a function that runs only when a cache has missed. The card is then lent at once."""

        @functools.wraps(compiler)
        def confirmed(*args: Any, **kwargs: Any) -> Any:
            with contextlib.suppress(FileNotFoundError), self._signal.open("r+b") as signal:
                signal.write(b"1" if signal.read() == b"1" else b"")
            return compiler(*args, **kwargs)

        return confirmed

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.end()

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        """For a compiler that times kernels, and needs the card to itself for that."""
        depth, self._depth = self._depth, min(self._depth, 1)
        if depth:
            self.end()
        try:
            yield
        finally:
            if depth:
                self.begin()
            self._depth = depth

    def cover_imports(self) -> None:
        """A library such as transformers takes seconds to import, and needs no card for that."""
        loader = importlib.machinery.SourceFileLoader
        execute = loader.exec_module

        def covered(own: Any, module: types.ModuleType) -> None:
            files, is_main = OwnFiles.active, threading.current_thread() is threading.main_thread()
            is_library = files is not None and is_main and not files.owns(own.path)
            with self.compiling() if is_library else contextlib.nullcontext():
                execute(own, module)

        setattr(loader, "exec_module", covered)  # noqa: B010

    def cover_torch_compile(self) -> None:
        """Its modules take seconds to import, so nothing is done before the first use."""
        compile_ = torch.compile

        @functools.cache
        def cover() -> None:
            from torch._dynamo import convert_frame

            convert_frame._compile = self.compiling()(convert_frame._compile)
            with contextlib.suppress(ImportError):
                from torch._inductor.runtime.benchmarking import benchmarker

                kind = type(benchmarker)
                setattr(kind, "benchmark_gpu", self.measuring()(kind.benchmark_gpu))  # noqa: B010

        @functools.wraps(compile_)
        def covered(*args: Any, **kwargs: Any) -> Any:
            with self.compiling():
                cover()
                return compile_(*args, **kwargs)

        setattr(torch, "compile", covered)  # noqa: B010


class Triton:
    """Counts the autotuner's trials, and pauses during each compile."""

    def __init__(self, pause: Pause) -> None:
        self.trials = 0
        if not importlib.util.find_spec("triton"):
            return
        import triton

        # Inductor calls the first, and launches by itself. A jitted function calls the second.
        triton.compile = pause.compiling()(triton.compile)
        triton.compiler.compile = pause.compiling()(_with_launcher(triton.compiler.compile))
        with contextlib.suppress(ImportError, AttributeError):
            _cover_c_compiler(pause)
            source, builds = triton.compiler.ASTSource, triton.runtime.build
            source.make_ir = pause.confirming(source.make_ir)
            builds._build = pause.confirming(builds._build)
        bench = triton.runtime.Autotuner._bench

        def counting(*args: Any, **kwargs: Any) -> Any:
            self.trials += 1
            with pause.measuring():
                return bench(*args, **kwargs)

        triton.runtime.Autotuner._bench = counting

    def warm_ups(self) -> list[Callable[[], Any]]:
        """Any of them may fail, since they reach below what Triton promises to keep."""
        try:
            from . import warm_up
        except ImportError:
            return []
        return [warm_up.build_driver_glue, warm_up.compile_a_kernel]


def _with_launcher(compile_: Callable[..., Any]) -> Callable[..., Any]:
    """Builds a kernel's launcher in the same pause, which saves a second wait for the card."""

    @functools.wraps(compile_)
    def compile_both(*args: Any, **kwargs: Any) -> Any:
        kernel = compile_(*args, **kwargs)
        with contextlib.suppress(Exception):
            if torch.cuda.is_initialized():
                from triton.runtime import driver

                driver.active.launcher_cls(kernel.src, kernel.metadata)
        return kernel

    return compile_both


def _cover_c_compiler(pause: Pause) -> None:
    """Triton builds its launchers with a C compiler. One module is the same for every program."""
    from triton.backends.nvidia import driver

    build = pause.compiling()(driver.compile_module_from_src)
    shared: dict[str, Any] = {}

    def build_or_share(*args: Any, **kwargs: Any) -> Any:
        if (name := kwargs.get("name")) != "cuda_utils":
            return build(*args, **kwargs)
        if name not in shared:
            shared[name] = build(*args, **kwargs)
        return shared[name]

    driver.compile_module_from_src = build_or_share


def prebuild(spec: Json, suffix: str, read: dict[str, str]) -> Json:
    """Imports a file in a copy of this process that sees no GPU.

    The C++ extensions that it builds are then ready when it is imported with the GPU held. `read`
    gets the files that it read, which that later import will find among its copies.
    """
    if importlib.util.find_spec("setuptools"):
        # Most of the time that PyTorch's `cpp_extension` takes to import, which both would spend.
        importlib.import_module("setuptools")
    answer, sent = os.pipe()
    if (child := os.fork()) == 0:
        said: Json = {}
        try:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
            Program(spec, suffix=suffix, read=read).load()
        except RuntimeError as error:
            # Any other failure may be for want of the GPU, and will come again if it is not.
            if "Error building extension" in str(error):
                said = complaint_of(error).as_json()
        finally:
            with contextlib.suppress(BaseException), open(sent, "w") as pipe:
                json.dump([said, read], pipe)
            os._exit(0)
    os.close(sent)
    with open(answer) as pipe:
        said, files = json.loads(pipe.read() or "[{}, {}]")
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    read.update(files)
    return dict(said)
