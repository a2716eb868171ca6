"""Makes a model's random numbers the same in every precision, and under torch.compile."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..choices import Watcher
from ..program import mapped

_DRAWS = ("rand", "randn", "bernoulli", "uniform", "normal", "exponential")
_PLACE_OF_P = {"scaled_dot_product_attention": 4, "multi_head_attention_forward": 10}


class WithoutDropout(TorchFunctionMode):
    """Its draws cannot be made alike. torch.compile traces through this, so it keeps no state."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        place = 1 if "dropout" in name else _PLACE_OF_P.get(name)
        if place is not None and len(args) > place:
            args = (*args[:place], 0.0, *args[place + 1 :])
        elif place is not None:
            kwargs["p" if "dropout" in name else "dropout_p"] = 0.0
        return func(*args, **kwargs)


class DrawsInFp32(Watcher):
    """For a run in FP64, in which the same seed would give other numbers."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func._overloadpacket.__name__, dict(kwargs or {})
        if name.removesuffix("_like").removesuffix("_") not in _DRAWS or "out" in kwargs:
            return func(*args, **kwargs)
        if any(own.name == "dtype" for own in func._schema.arguments):
            kwargs["dtype"] = torch.float32
        drawn = func(*mapped(args, _narrowed), **kwargs)
        if name.endswith("_"):
            return args[0].copy_(drawn)
        return drawn.double() if drawn.is_floating_point() else drawn


def _narrowed(value: Any) -> Any:
    return value.float() if torch.is_tensor(value) and value.dtype == torch.float64 else value


def random_state(device: str) -> list[list[int]]:
    generators = [torch, *([torch.cuda] if device == "cuda" else [])]
    return [own.get_rng_state().tolist() for own in generators]
