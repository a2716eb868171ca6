import torch

rows, n = 2048, 2816


def run(g, u, dy):
    with torch.enable_grad():
        g, u = g.detach().requires_grad_(), u.detach().requires_grad_()
        y = torch.nn.functional.silu(g) * u
        dg, du = torch.autograd.grad(y, (g, u), dy)
    return y.detach(), dg, du


def get_inputs():
    return [torch.randn(rows, n, dtype=torch.bfloat16) for _ in range(3)]
