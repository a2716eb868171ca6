"""PyTorch's global switches, kept apart for each program.

A candidate that turns TF32 on does so for itself, and not for the reference that it is held to.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

_Switch = tuple[Callable[[], Any], Callable[[Any], Any]]


def _attribute(path: str) -> _Switch | None:
    owner: Any = torch.backends
    *folders, name = path.split(".")
    for folder in folders:
        owner = getattr(owner, folder, None)
    if not hasattr(owner, name):
        return None
    return partial(getattr, owner, name), partial(setattr, owner, name)


# Setting an older switch also sets its newer forms, so those come after it.
_ATTRIBUTES = [
    "cudnn.allow_tf32",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cudnn.enabled",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cuda.matmul.allow_fp16_accumulation",
    "fp32_precision",
    "cudnn.fp32_precision",
    "cudnn.conv.fp32_precision",
    "cudnn.rnn.fp32_precision",
    "cuda.matmul.fp32_precision",
]
_SWITCHES: list[_Switch] = [
    (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    (torch.get_default_dtype, torch.set_default_dtype),
    (torch.is_grad_enabled, torch.set_grad_enabled),
    (partial(torch.is_autocast_enabled, "cuda"), partial(torch.set_autocast_enabled, "cuda")),
    (torch.backends.cuda.flash_sdp_enabled, torch.backends.cuda.enable_flash_sdp),
    (torch.backends.cuda.mem_efficient_sdp_enabled, torch.backends.cuda.enable_mem_efficient_sdp),
    *filter(None, map(_attribute, _ATTRIBUTES)),
]


def _read() -> list[Any]:
    values = []
    for get, _ in _SWITCHES:
        try:
            values.append(get())
        except RuntimeError:
            # An older switch refuses to be read once a newer one disagrees with it.
            values.append(None)
    return values


def _write(values: list[Any]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for (_, put), value in zip(_SWITCHES, values, strict=True):
            if value is not None:
                put(value)


_USUAL = _read()


class Switches:
    def __init__(self) -> None:
        self._values = _USUAL

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        if self._values != _USUAL:
            _write(self._values)
        try:
            yield
        finally:
            self._values = _read()
            if self._values != _USUAL:
                _write(_USUAL)
