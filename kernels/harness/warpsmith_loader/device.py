"""The judge's device memory and streams, as PyTorch objects."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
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


@cache
def _stream(handle: int) -> torch.cuda.Stream:
    return torch.cuda.ExternalStream(handle)
