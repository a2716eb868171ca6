"""PyTorch's attention. Its default on Hopper need not be its fastest, which is cuDNN's."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

FASTEST_FIRST = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


def run(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    # PyTorch wants heads before tokens. Views do that, and the output keeps the layout of q.
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    with sdpa_kernel(FASTEST_FIRST, set_priority=True):
        o = scaled_dot_product_attention(q, k, v, is_causal=False, enable_gqa=True)
    return o.transpose(1, 2)
