import triton
import triton.language as tl


@triton.jit
def softmax_row(x, y, n, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * n
    top = tl.full([], float("-inf"), tl.float32)
    total = tl.full([], 0.0, tl.float32)
    for base in range(0, n, BLOCK):
        col = base + tl.arange(0, BLOCK)
        v = tl.load(x + start + col, mask=col < n, other=float("-inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(v))
        shift = new_top
        total = total * tl.exp(top - shift) + tl.sum(tl.exp(v - shift))
        top = new_top
    for base in range(0, n, BLOCK):
        col = base + tl.arange(0, BLOCK)
        v = tl.load(x + start + col, mask=col < n, other=0.0).to(tl.float32)
        tl.store(y + start + col, (tl.exp(v - top) / total).to(tl.bfloat16), mask=col < n)


def run(x, y):
    softmax_row[(x.shape[0],)](x, y, x.shape[1], BLOCK=1024)
