"""Takes the place of `warpsmith_loader.device`, and has Triton interpret its kernels."""

import contextlib
import ctypes
import os
import sys

os.environ |= {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"}
sys.modules["warpsmith_loader.device"] = sys.modules[__name__]
NAME = "cpu"
synchronize = release_cached_memory = contextlib.nullcontext


def has_room_for_others():
    return True


def on_stream(handle):
    """PyTorch's work here runs at once, so it waits for what the stream has been given."""
    if handle:
        finish = ctypes.c_void_p.from_address(handle).value
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(finish)(handle)
    return contextlib.nullcontext()


def capture(work):
    """A replay repeats PyTorch's operators on the same memory, and none of the Python between."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    steps = []

    class Recorder(TorchDispatchMode):
        _should_skip_dynamo = classmethod(lambda _: False)

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            # Triton's interpreter begins with `set_`.
            if func._overloadpacket.__name__ in ("_local_scalar_dense", "set_"):
                raise RuntimeError("the host cannot read a tensor during a capture")
            steps.append((func, args, kwargs or {}, func(*args, **(kwargs or {}))))
            return steps[-1][-1]

    def replay():
        for func, args, kwargs, first in steps:
            for old, new in zip(*map(tree_leaves, (first, func(*args, **kwargs))), strict=True):
                if not func.is_view and hasattr(old, "copy_"):
                    old.copy_(new)

    with Recorder():
        work()
    return replay


def tensor_at(address, dtype, dims, strides):
    import torch

    span = 1 + sum((size - 1) * stride for size, stride in zip(dims, strides, strict=True))
    memory = (ctypes.c_char * (span * dtype.itemsize)).from_address(address)
    return torch.frombuffer(memory, dtype=dtype).as_strided(dims, strides)
