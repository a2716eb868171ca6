"""Imports what a call is likely to, so that Python writes its bytecode."""

import contextlib
import importlib

importlib.import_module("torch")
# PyTorch imports `_dynamo` at the first operation on a tensor that has no data.
for name in (".loader", ".warm_up", "triton.backends.nvidia.driver", "torch._dynamo"):
    with contextlib.suppress(Exception):
        importlib.import_module(name, __package__)
