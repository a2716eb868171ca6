import triton

BLOCKS = (32, 64)


def configs():
    return [triton.Config({"BLOCK": b}, num_warps=4) for b in BLOCKS]
