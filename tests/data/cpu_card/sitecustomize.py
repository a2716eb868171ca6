"""Takes the place of `warpsmith_loader.device`, and has Triton interpret its kernels."""

import contextlib
import ctypes
import math
import os
import sys

os.environ |= {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"}
sys.modules["warpsmith_loader.device"] = sys.modules[__name__]
NAME = "cpu"
on_stream = contextlib.nullcontext
synchronize = release_cached_memory = contextlib.nullcontext


def tensor_at(address, dtype, dims, strides):
    import torch

    memory = (ctypes.c_char * (math.prod(dims) * dtype.itemsize)).from_address(address)
    return torch.frombuffer(memory, dtype=dtype).as_strided(dims, strides)
