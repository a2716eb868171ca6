"""Prints random GEMM shapes for sweep.cu: shapes.py COUNT SEED.

Three in four are like a language model's linear layer. The rest are any product.
"""

import math
import random
import sys

# Larger products take long to time. ../correction.cuh has the same limit, as kMostFlopTimed.
MOST_FLOP = 2.5e11
MOST_ELEMENTS = 2.5e8


def size(rng: random.Random, low: int, high: int, unit: int) -> int:
    """A multiple of `unit`, spread evenly over the orders of magnitude."""
    return max(round(math.exp(rng.uniform(math.log(low), math.log(high))) / unit), 1) * unit


def shape(rng: random.Random) -> tuple[int, int, int]:
    if rng.random() < 0.25:
        unit = rng.choice([16, 16, 64])
        return size(rng, 32, 8192, 8), size(rng, 64, 8192, unit), size(rng, 128, 32768, unit)
    tokens = size(rng, 1, 8192, 1) if rng.random() < 0.6 else size(rng, 64, 4096, 1)
    if rng.random() < 0.35:
        tokens = 2 ** round(math.log2(tokens))
    hidden = size(rng, 1024, 8192, rng.choice([128, 512, 1024]))
    other = size(rng, 512, 65536, rng.choice([64, 256, 1024]))
    if other < 30000 and rng.random() < 0.35:
        return tokens, hidden, other
    return tokens, other, hidden


def main() -> None:
    count, seed = map(int, sys.argv[1:])
    rng = random.Random(seed)
    while count > 0:
        m, n, k = shape(rng)
        if 2 * m * n * k <= MOST_FLOP and n * k <= MOST_ELEMENTS:
            print(f"{m}x{n}x{k}")
            count -= 1


if __name__ == "__main__":
    main()
