"""PyTorch's top-k, sorted. It is timed but not checked, since it breaks ties in its own way."""

import torch


def run(x: torch.Tensor, values: torch.Tensor, indices: torch.Tensor) -> None:
    torch.topk(x, values.shape[1], dim=1, out=(values, indices))
