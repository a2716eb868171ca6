import torch
import triton
import triton.language as tl

from ..utils import configs


@triton.autotune(configs=configs(), key=["n"])
@triton.jit
def _fwd(G, U, Y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(G + i, i < n).to(tl.float32)
    u = tl.load(U + i, i < n).to(tl.float32)
    tl.store(Y + i, g * tl.sigmoid(g) * u, i < n)


@triton.autotune(configs=configs(), key=["n"])
@triton.jit
def _bwd(G, U, DY, DG, DU, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(G + i, i < n).to(tl.float32)
    u = tl.load(U + i, i < n).to(tl.float32)
    dy = tl.load(DY + i, i < n).to(tl.float32)
    s = tl.sigmoid(g)
    tl.store(DG + i, dy * u * s * (1 + g * (1 - s)), i < n)
    tl.store(DU + i, dy * g * s, i < n)


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, g, u):
        y = torch.empty_like(g)
        n = g.numel()
        _fwd[lambda m: (triton.cdiv(n, m["BLOCK"]),)](g, u, y, n)
        ctx.save_for_backward(g, u)
        return y

    @staticmethod
    def backward(ctx, dy):
        g, u = ctx.saved_tensors
        dg, du = torch.empty_like(g), torch.empty_like(u)
        n = g.numel()
        _bwd[lambda m: (triton.cdiv(n, m["BLOCK"]),)](g, u, dy.contiguous(), dg, du, n)
        return dg, du


def swiglu(g, u):
    return SwiGLU.apply(g, u)
