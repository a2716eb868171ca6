"""The smallest real use of PyTorch and Triton, for `warpsmith doctor`."""

import importlib.util

import torch

x = torch.ones(1, device="cuda") * 3
if importlib.util.find_spec("triton"):
    import triton
    import triton.language as tl

    @triton.jit  # type: ignore[untyped-decorator]
    def double(x: tl.tensor) -> None:
        tl.store(x, 2 * tl.load(x))

    double[(1,)](x)
    x /= 2
if x.item() != 3:
    raise SystemExit("the kernel's result is wrong")
