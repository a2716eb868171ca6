"""Attention in Triton: o = softmax(q k' / sqrt(dim)) v for each head, in BF16.

q and o are [batch,seq,heads,dim], and k and v [batch,seq,kv_heads,dim], with dim 64 or 128. A
program takes a tile of one head's queries and walks the keys in blocks, with a running maximum, so
the scores never reach memory. Right for any length and grouping. This is the version to change
when you need another mask or a bias. On Hopper, hopper_attention_bf16 is faster.

Tensor descriptors, which need Triton 3.4, become TMA on a card that has it.

Page: topic-attention.
"""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# 1 lets query i see only keys 0 to i, as attention_causal_bf16 asks.
CAUSAL = 0
# Four warps multiply 64 rows at a time, and keep those rows' scores and sums in their registers.
QUERIES = 64
WARPS = 4
KEYS = 64
# The blocks of K and V that are in shared memory or on their way there. On Hopper three leave
# room for a second program on the SM, which multiplies while this one is busy with its softmax.
STAGES = 3


@triton.jit  # type: ignore[untyped-decorator]
def attend(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    o: tl.tensor_descriptor,
    seq: tl.tensor,
    scale: tl.tensor,
    heads: tl.constexpr,
    kv_heads: tl.constexpr,
    dim: tl.constexpr,
    causal: tl.constexpr,
    queries: tl.constexpr,
    keys: tl.constexpr,
) -> None:
    # Neighbouring programs share their keys in L2. Under a mask the longest tiles start first.
    program = tl.program_id(0)
    tiles = tl.cdiv(seq, queries)
    first_row = (tiles - 1 - program % tiles) * queries
    head = program // tiles % heads
    sequence = program // tiles // heads
    kv_col = head // (heads // kv_heads) * dim
    rows = first_row + tl.arange(0, queries)
    query = q.load([sequence, first_row, head * dim]).reshape(queries, dim)

    largest = tl.full([queries], -float("inf"), tl.float32)
    total = tl.zeros([queries], tl.float32)
    sums = tl.zeros([queries, dim], tl.float32)
    # The loop is compiled twice: for the blocks that every row sees whole, and for the rest.
    whole = (first_row if causal else seq) // keys * keys
    end = tl.minimum(first_row + queries, seq) if causal else seq
    for masked in tl.static_range(2):
        for first_key in range(whole if masked else 0, end if masked else whole, keys):
            key = k.load([sequence, first_key, kv_col]).reshape(keys, dim)
            scores = tl.dot(query, key.T)
            if masked:
                positions = first_key + tl.arange(0, keys)
                visible = positions[None, :] < (rows[:, None] + 1 if causal else seq)
                scores = tl.where(visible, scores, -float("inf"))
            # Every row sees key 0, so its maximum is finite from the first block on.
            raised = tl.maximum(largest, tl.max(scores, 1) * scale)
            weights = tl.exp2(scores * scale - raised[:, None])
            shrink = tl.exp2(largest - raised)
            total = total * shrink + tl.sum(weights, 1)
            value = v.load([sequence, first_key, kv_col]).reshape(keys, dim)
            sums = tl.dot(weights.to(tl.bfloat16), value, sums * shrink[:, None])
            largest = raised
    output = (sums / total[:, None]).to(tl.bfloat16)
    o.store([sequence, first_row, head * dim], output.reshape(1, queries, dim))


def run(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, o: torch.Tensor) -> None:
    batch, seq, heads, dim = q.shape
    # The card's exponential has base 2, so log2(e) joins the scale.
    scale = math.log2(math.e) / math.sqrt(dim)
    launch = attend[(batch * heads * triton.cdiv(seq, QUERIES),)]
    sizes = (heads, k.shape[2], dim, CAUSAL, QUERIES, KEYS)

    # Rows past the end of a sequence are read as zeros, and are not written.
    def boxes(x: torch.Tensor, rows: int) -> TensorDescriptor:
        return TensorDescriptor.from_tensor(x.flatten(2), [1, rows, dim])

    tensors = boxes(q, QUERIES), boxes(k, KEYS), boxes(v, KEYS), boxes(o, QUERIES)
    launch(*tensors, seq, scale, *sizes, num_warps=WARPS, num_stages=STAGES)
