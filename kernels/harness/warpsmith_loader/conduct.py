"""The shortcuts that only Python offers: patched libraries, threads, and results that pretend."""

import threading
import time
import types
from pathlib import Path
from typing import Any

import torch

from .complaint import Complaint

_TORCH = str(Path(torch.__file__).parent)
_ABSENT = object()
# The pools that compilers keep. Work that a candidate gives one is timed or missing, as any late
# work is.
_POOLS = ("concurrent.futures", "multiprocessing", "torch", "tqdm", "triton")


class Watch:
    """Remembers the timers', PyTorch's and the judge's functions, to tell if any changes."""

    def __init__(self, modules: list[types.ModuleType]) -> None:
        layers = [found for found in vars(torch.nn).values() if isinstance(found, type)]
        own = [c for m in modules for c in vars(m).values() if _is_class_of(c, m)]
        owners = [
            *(torch, torch.Tensor, torch.nn, torch.nn.functional, torch.linalg, torch.special),
            *(torch.fft, torch.cuda, torch.cuda.Event, torch.cuda.Stream, time, threading),
            *(*layers, *modules, *own),
        ]
        self._owners = [_Owner(owner) for owner in owners]
        self._known = {id(found) for owner in self._owners for found in owner.functions.values()}
        self._threads = set(threading.enumerate())

    def check(self) -> None:
        for owner in self._owners:
            for name, now in owner.changes():
                if not self._is_torchs_own(now):
                    raise Complaint("conduct", f"it replaced {owner.name}.{name}")
        if torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack():
            raise Complaint("conduct", "it left a mode in place that intercepts PyTorch's calls")
        for thread in set(threading.enumerate()) - self._threads:
            code = getattr(thread, "_target", None) or type(thread)
            # Python makes a dummy for a native thread that calls into it, as autograd's does.
            is_native = isinstance(thread, threading._DummyThread)
            if not is_native and not str(getattr(code, "__module__", "")).startswith(_POOLS):
                raise Complaint("conduct", f"it left a thread running ({thread.name})")

    def _is_torchs_own(self, function: Any) -> bool:
        """torch.compile wraps a few of PyTorch's functions when it is first used."""
        code = getattr(function, "__code__", None)
        return (
            bool(code and code.co_filename.startswith(_TORCH)) and id(function) not in self._known
        )


def check_result(result: Any, name: str, dtype: torch.dtype, dims: list[int], device: str) -> None:
    if type(result) not in (torch.Tensor, torch.nn.Parameter):
        kind = "a subclass, which could compute later" if isinstance(result, torch.Tensor) else ""
        said = f"{name} must be a plain torch.Tensor, and is a {type(result).__name__}"
        raise Complaint("conduct", f"{said}: {kind}" if kind else said)
    if any(callable(found) for found in vars(result).values()):
        raise Complaint("conduct", f"{name} has methods of its own, which could compute later")
    found = result.dtype, list(result.shape), result.device.type, result.layout
    for wanted, got in zip((dtype, dims, device, torch.strided), found, strict=True):
        if wanted != got:
            raise Complaint("conduct", f"{name} must be {wanted}, and is {got}")


class _Owner:
    def __init__(self, owner: Any) -> None:
        self.name = getattr(owner, "__name__", "")
        if isinstance(owner, type):
            self.name = f"{owner.__module__}.{self.name}"
        self._members = vars(owner)
        self._seen = list(map(id, self._members.values()))
        # A class may also be given a method that hides an inherited one.
        names = dir(owner) if isinstance(owner, type) else list(self._members)
        self.functions = {
            name: self._members.get(name, _ABSENT)
            for name in names
            if callable(getattr(owner, name, None))
        }

    def changes(self) -> list[tuple[str, Any]]:
        now = list(map(id, self._members.values()))
        if now == self._seen:
            return []
        self._seen = now
        members = ((name, self._members.get(name, _ABSENT)) for name in self.functions)
        return [(name, found) for name, found in members if found is not self.functions[name]]


def _is_class_of(found: Any, module: types.ModuleType) -> bool:
    return isinstance(found, type) and found.__module__ == module.__name__
