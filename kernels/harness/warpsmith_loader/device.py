"""The judge's device memory and streams, as PyTorch objects."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import torch

NAME = "cuda"


class _Memory:
    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
            "version": 2,
        }


def tensor_at(
    address: int, dtype: torch.dtype, dims: Sequence[int], strides: Sequence[int]
) -> torch.Tensor:
    """A tensor over memory that the judge owns."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(dims, strides, strict=True))
    raw = torch.as_tensor(_Memory(address, span * dtype.itemsize), device=NAME)
    return raw.view(dtype).as_strided(list(dims), list(strides))


def on_stream(handle: int) -> AbstractContextManager[Any]:
    return torch.cuda.stream(_stream(handle))


def synchronize() -> None:
    torch.cuda.synchronize()


def release_cached_memory() -> None:
    """A CUDA kernel that allocates cannot use what PyTorch has put aside."""
    torch.cuda.empty_cache()


def has_room_for_others() -> bool:
    """Waits until the card is idle. Another call can use it only if most of its memory is free."""
    if not torch.cuda.is_initialized():
        return True
    if torch.cuda.is_current_stream_capturing():
        return False
    synchronize()
    free, total = torch.cuda.mem_get_info()
    return free > 0.75 * total


def capture(work: Callable[[], None]) -> Callable[[], None]:
    """Captures work on the current stream in a CUDA graph, and returns what replays it."""
    release_cached_memory()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        work()
    except BaseException:
        with suppress(RuntimeError):
            graph.capture_end()
        raise
    graph.capture_end()
    return graph.replay


@cache
def _stream(handle: int) -> torch.cuda.Stream:
    return torch.cuda.ExternalStream(handle)
