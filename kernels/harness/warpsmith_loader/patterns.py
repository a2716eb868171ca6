"""The values of each `Pattern` of src/problem/operand.rs, made in FP32."""

import math
from collections.abc import Callable

import torch


def fill(tensor: torch.Tensor, pattern: str) -> None:
    if pattern == "causal":
        # FP32's least number would round to an infinity in a narrower type.
        tensor.fill_(torch.finfo(tensor.dtype).min).triu_(1)
    else:
        tensor.copy_(_MAKERS[pattern](torch.empty_like(tensor, dtype=torch.float32)))


_MAKERS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "ones": lambda room: room.fill_(1),
    "zeros": lambda room: room.zero_(),
    "cosines": lambda room: room.normal_().clamp_(-math.pi, math.pi).cos_(),
    "sines": lambda room: room.normal_().clamp_(-math.pi, math.pi).sin_(),
    "positive": lambda room: room.normal_().abs_().add_(0.1),
    "falling": lambda room: room.uniform_(-0.1, 0).cumsum_(-1),
    "probabilities": lambda room: room.normal_().softmax(-1),
}
