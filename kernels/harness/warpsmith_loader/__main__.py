"""`python -m warpsmith_loader SIGNAL`: imports PyTorch, and answers the runner on standard input.

That is a socket. The file SIGNAL exists while a kernel is being compiled.
"""

import contextlib
import ctypes
import gc
import os
import select
import socket
import sys
from pathlib import Path

from . import compilers, extensions, own_files, own_names
from .loader import Loader


def main(signal: Path) -> None:
    judge = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    pause = compilers.Pause(signal)
    triton = compilers.Triton(pause)
    for warm_up in triton.warm_ups():
        if not select.select([judge], [], [], 0)[0]:
            with contextlib.suppress(Exception):
                warm_up()
    pause.cover_torch_compile()
    pause.cover_imports()
    own_files.install()
    own_names.install()
    extensions.install(pause.compiling)
    # A full collection of all that has been imported would take a tenth of a second.
    gc.freeze()

    loader = Loader(triton, pause)
    # Each request waits for its answer, so this never reads past one.
    for line in judge.makefile("rb"):
        judge.sendall(loader.answer(line) + b"\n")
        if loader.has_library():
            loader.hand_over(judge.fileno())
            return pause.for_good()


main(Path(sys.argv[1]))
# What a candidate printed is kept; its destructors and stray threads get no say.
for stream in (sys.__stdout__, sys.__stderr__):
    with contextlib.suppress(Exception):
        assert stream
        stream.flush()
ctypes.CDLL(None).fflush(None)
os._exit(0)
