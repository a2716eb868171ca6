"""A transpose whose neighbouring stores lie a row apart."""

import triton
import triton.language as tl

BLOCK = 256


@triton.jit
def transpose(x, y, rows, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < rows * n
    tl.store(y + at % n * rows + at // n, tl.load(x + at, inside), inside)


def run(x, y):
    transpose[(triton.cdiv(x.numel(), BLOCK),)](x, y, *x.shape, BLOCK)
