"""Rotary position embedding in Triton, in place and computed in FP32.

A row of x[rows,n] is one token's heads, side by side. With a and b element i of a head's two
halves, a becomes a cos - b sin and b becomes b cos + a sin, from that token's row of the tables.
A program loads its part of the tables once for many heads, so it suits tokens with many heads. Any
number of heads, of any even size, is right in BF16, FP16 or FP32.

Rows may have any stride. So in a Hugging Face model, x is the projection's output before it is
transposed, viewed as [tokens, heads * dim]. Its cos and sin repeat their first half, and may be
shared by the batch: pass that half, with a row for each token.

Page: topic-rope.
"""

import torch
import triton
import triton.language as tl

# The most pairs that a program takes: 32 heads of 128. A thread then has two 16-byte loads of BF16
# from each half in flight. Both are powers of two.
TILE = 2048
WARPS = 4


@triton.jit  # type: ignore[untyped-decorator]
def rope(
    x: tl.tensor,
    cosines: tl.tensor,
    sines: tl.tensor,
    x_stride: tl.tensor,
    cos_stride: tl.tensor,
    sin_stride: tl.tensor,
    heads: tl.constexpr,
    pairs: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """A program takes `width` pairs from each of `height` heads of one token.

    A model's `heads` and `pairs` never change, so they are constants. Triton then knows that a
    head's second half is aligned, and the divisions below are cheap.
    """
    across = (pairs + width - 1) // width
    down = (heads + height - 1) // height
    # A program's id has 32 bits, and so would an offset made from it.
    program = tl.program_id(0).to(tl.int64)
    token = program // across // down
    head = program // across % down * height + tl.arange(0, height)[:, None]
    pair = program % across * width + tl.arange(0, width)[None, :]
    inside = (head < heads) & (pair < pairs)

    first_half = x + token * x_stride + head * (2 * pairs) + pair
    a = tl.load(first_half, inside).to(tl.float32)
    b = tl.load(first_half + pairs, inside).to(tl.float32)
    cos = tl.load(cosines + token * cos_stride + pair, pair < pairs).to(tl.float32)
    sin = tl.load(sines + token * sin_stride + pair, pair < pairs).to(tl.float32)
    # No other program touches these pairs, so they can be overwritten. Under triton.autotune,
    # name x in `restore_value`, or each trial would rotate it again.
    tl.store(first_half, a * cos - b * sin, inside)
    tl.store(first_half + pairs, b * cos + a * sin, inside)


def run(x: torch.Tensor, cosines: torch.Tensor, sines: torch.Tensor) -> None:
    tokens, pairs = cosines.shape
    heads = x.shape[1] // (2 * pairs)
    width = min(1 << (pairs - 1).bit_length(), TILE)
    height = min(1 << (heads - 1).bit_length(), TILE // width)
    tiles = ((heads + height - 1) // height) * ((pairs + width - 1) // width)
    strides = x.stride(0), cosines.stride(0), sines.stride(0)
    launch = rope[(tokens * tiles,)]
    launch(x, cosines, sines, *strides, heads, pairs, height, width, num_warps=WARPS)
