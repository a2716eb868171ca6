"""PyTorch's grouped product. It needs rows on 16-byte boundaries, so other shapes are padded."""

import torch
from torch.nn.functional import pad


def run(a: torch.Tensor, b: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    _, n, k = b.shape
    if k % 8:
        a = pad(a, (0, -k % 8))
    if k % 8 or n % 8:
        b = pad(b, (0, -k % 8, 0, -n % 8))
    return torch._grouped_mm(a, b.transpose(1, 2), offs=ends)[:, :n]
