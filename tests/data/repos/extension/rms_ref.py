import torch

rows, n = 1024, 4096


def run(x, w):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * w.float()).to(x.dtype)


def get_inputs():
    return [torch.randn(rows, n, dtype=torch.bfloat16), torch.randn(n, dtype=torch.bfloat16)]
