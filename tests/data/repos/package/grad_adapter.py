import torch
from mylib import swiglu


def run(g, u, dy):
    with torch.enable_grad():
        g, u = g.detach().requires_grad_(), u.detach().requires_grad_()
        y = swiglu(g, u)
        dg, du = torch.autograd.grad(y, (g, u), dy)
    return y.detach(), dg, du
