"""Runs code that names the GPU on another device, so that a task can be read without one."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx.experimental import _config
from torch.overrides import TorchFunctionMode


@contextlib.contextmanager
def on(device: str) -> Iterator[None]:
    if device == "cuda":
        yield
        return
    usual = torch.Generator
    vars(torch)["Generator"] = _HostGenerator
    masks_are_full = _config.patch(meta_nonzero_assume_all_nonzero=True)  # type: ignore[attr-defined]
    try:
        with masks_are_full, torch.device(device), _Redirect(device):
            yield
    finally:
        vars(torch)["Generator"] = usual


class _HostGenerator(torch.Generator):
    def __new__(cls, device: Any = None) -> "_HostGenerator":
        return super().__new__(cls)

    def __init__(self, device: Any = None) -> None:
        pass


class _Redirect(TorchFunctionMode):
    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name in ("cuda", "cpu"):
            return args[0].to(self._device)
        if name in _MADE_UP and args and args[0].is_meta:
            return _MADE_UP[name](*args, **kwargs)
        if name in ("to", "_parse_to"):
            args = [self._device if _is_device(own) else own for own in args]
        if "device" in kwargs:
            kwargs["device"] = self._device
        return func(*args, **kwargs)


def _is_device(value: Any) -> bool:
    return isinstance(value, str | torch.device)


def _of_ones(method: str) -> Callable[[torch.Tensor], Any]:
    return lambda own: getattr(torch.ones(own.shape, dtype=own.dtype, device="cpu"), method)()


def _bincount(values: torch.Tensor, weights: Any = None, minlength: int = 0) -> torch.Tensor:
    dtype = torch.int64 if weights is None else weights.dtype
    return values.new_empty(max(minlength, 1), dtype=dtype)


def _geqrf(matrices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    *batch, rows, columns = matrices.shape
    return matrices.clone(), matrices.new_empty(*batch, min(rows, columns))


# A tensor on `meta` has no values to read. Any will do, since every call is given new ones, and so
# the shapes of a task that can be judged do not depend on them.
_READS = ("item", "tolist", "numpy", "__bool__", "__float__", "__int__")
_MADE_UP: dict[str, Callable[..., Any]] = {name: _of_ones(name) for name in _READS}
# PyTorch cannot tell the shapes of these by itself.
_MADE_UP |= {"bincount": _bincount, "geqrf": _geqrf}
