"""What block sizes, warps, stages and tensor descriptors are worth in Triton.

Pages: skill-triton-block-sizes, skill-triton-descriptors.
"""

from functools import partial
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from common.probe import Launch, Probe, gbps, tflops
from triton.tools.tensor_descriptor import TensorDescriptor

DTYPE = torch.bfloat16
# The result is rounded to BF16, which moves a row by about 0.002 of its norm.
BOUND = 0.01
COUNT = 1 << 27
ROWS = 8192
WIDTH = 16384
# Each is m, n and k. A tile of the second has only eight steps along k.
CUBE = (4096, 4096, 4096)
SHALLOW = (8192, 8192, 512)
# Tiles are handed out down this many rows of tiles at a time, so that neighbours meet in L2.
BAND = tl.constexpr(8)


class Tiling(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}, num_warps={self.warps}, num_stages={self.stages}"


WIDE = Tiling(128, 256, 64, 8, 3)
TILINGS = {
    "small": Tiling(64, 64, 32, 4, 3),
    "stages1": Tiling(128, 128, 64, 4, 1),
    "stages2": Tiling(128, 128, 64, 4, 2),
    "stages3": Tiling(128, 128, 64, 4, 3),
    "wide": WIDE,
    "starved": WIDE._replace(warps=4),
}


@triton.jit  # type: ignore[untyped-decorator]
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x: tl.tensor, y: tl.tensor, width: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * width + tl.arange(0, width)
    values = tl.load(x + at).to(tl.float32)
    weights = tl.exp(values - tl.max(values))
    tl.store(y + at, weights * (1 / tl.sum(weights)))


@triton.jit  # type: ignore[untyped-decorator]
def corner(tile: tl.tensor, m: tl.tensor, n: tl.tensor, tm: tl.constexpr, tn: tl.constexpr) -> Any:
    """The first row and column of a tile."""
    in_band = BAND * tl.cdiv(n, tn)
    top, place = tile // in_band * BAND, tile % in_band
    height = tl.minimum(tl.cdiv(m, tm) - top, BAND)
    return (top + place % height) * tm, place // height * tn


@triton.jit  # type: ignore[untyped-decorator]
def by_pointers(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tm: tl.constexpr,
    tn: tl.constexpr,
    tk: tl.constexpr,
) -> None:
    """c[m,n] = a[m,k] times the transpose of b[n,k], as in the two kernels below."""
    row, col = corner(tl.program_id(0), m, n, tm, tn)
    i, j, p = row + tl.arange(0, tm)[:, None], col + tl.arange(0, tn)[None, :], tl.arange(0, tk)
    lefts, rights = a + i * k + p[None, :], b + j * k + p[:, None]
    sums = tl.zeros([tm, tn], tl.float32)
    for first in range(0, k, tk):
        left = tl.load(lefts + first, (i < m) & (p[None, :] < k - first), other=0.0)
        right = tl.load(rights + first, (j < n) & (p[:, None] < k - first), other=0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + i * n + j, sums, (i < m) & (j < n))


@triton.jit  # type: ignore[untyped-decorator]
def one_tile(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    tile: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
) -> None:
    tm: tl.constexpr = c.block_shape[0]
    tn: tl.constexpr = c.block_shape[1]
    row, col = corner(tile, m, n, tm, tn)
    sums = tl.zeros([tm, tn], tl.float32)
    for first in range(0, k, a.block_shape[1]):
        sums = tl.dot(a.load([row, first]), b.load([col, first]).T, sums)
    c.store([row, col], sums.to(c.dtype))


@triton.jit  # type: ignore[untyped-decorator]
def by_descriptors(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
) -> None:
    one_tile(a, b, c, tl.program_id(0), m, n, k)


@triton.jit  # type: ignore[untyped-decorator]
def persistent(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
) -> None:
    tm: tl.constexpr = c.block_shape[0]
    tn: tl.constexpr = c.block_shape[1]
    tiles = tl.cdiv(m, tm) * tl.cdiv(n, tn)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        one_tile(a, b, c, tile, m, n, k)


class Product:
    """The operands of one shape, and each way to multiply them."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.sizes, self.flops = (m, n, k), 2 * m * n * k
        self.a = torch.randn(m, k, dtype=DTYPE, device="cuda")
        self.b = torch.randn(n, k, dtype=DTYPE, device="cuda")
        self.c = torch.empty(m, n, dtype=DTYPE, device="cuda")
        self.wanted = self.a.float() @ self.b.float().T

    def tiles(self, tiling: Tiling) -> int:
        return -(-self.sizes[0] // tiling.m) * -(-self.sizes[1] // tiling.n)

    def with_pointers(self, tiling: Tiling) -> Any:
        launch = by_pointers[(self.tiles(tiling),)]
        arguments = (self.a, self.b, self.c, *self.sizes, tiling.m, tiling.n, tiling.k)
        return launch(*arguments, num_warps=tiling.warps, num_stages=tiling.stages)

    def with_descriptors(self, kernel: Any, programs: int) -> None:
        a = TensorDescriptor.from_tensor(self.a, [WIDE.m, WIDE.k])
        b = TensorDescriptor.from_tensor(self.b, [WIDE.n, WIDE.k])
        c = TensorDescriptor.from_tensor(self.c, [WIDE.m, WIDE.n])
        kernel[(programs,)](a, b, c, *self.sizes, num_warps=WIDE.warps, num_stages=WIDE.stages)

    def check(self, probe: Probe, launches: dict[str, Launch]) -> None:
        for key, launch in launches.items():
            self.c.fill_(torch.nan)
            launch()
            probe.expect_close(f"the product of {key} at {self.sizes}", self.c, self.wanted, BOUND)


def blocks(probe: Probe) -> None:
    x, y, out = (torch.randn(COUNT, dtype=DTYPE, device="cuda") for _ in range(3))
    launches: dict[str, Launch] = {
        str(block): partial(add[(triton.cdiv(COUNT, block),)], x, y, out, COUNT, block)
        for block in (128, 256, 1024, 4096)
    }
    for block, launch in launches.items():
        out.fill_(torch.nan)
        launch()
        probe.expect(torch.equal(out, x + y), f"blocks of {block} give the sum")
    for block, us in probe.cold_us(launches).items():
        label = f"Sum of two BF16 arrays, 4 warps, blocks of {block}"
        probe.report(f"block{block}_gbps", label, gbps(3 * x.nbytes, us))


def warps(probe: Probe) -> None:
    x = torch.randn(ROWS, WIDTH, dtype=DTYPE, device="cuda")
    y, wanted = torch.empty_like(x), x.float().softmax(1)
    launches: dict[str, Launch] = {
        str(count): partial(softmax[(ROWS,)], x, y, WIDTH, num_warps=count)
        for count in (2, 4, 8, 16, 32)
    }
    for count, us in probe.cold_us(launches).items():
        y.fill_(torch.nan)
        kernel: Any = launches[count]()
        probe.expect_close(f"the softmax of {count} warps", y, wanted, BOUND)
        label = f"Softmax of rows of {WIDTH}, {count} warps"
        probe.report(f"warps{count}_gbps", label, gbps(2 * x.nbytes, us))
        probe.report(f"warps{count}_registers_count", f"{label}: n_regs", kernel.n_regs)
        probe.report(f"warps{count}_spills_count", f"{label}: n_spills", kernel.n_spills)


def tilings(probe: Probe) -> None:
    product = Product(*CUBE)
    launches: dict[str, Launch] = {
        key: partial(product.with_pointers, tiling) for key, tiling in TILINGS.items()
    }
    product.check(probe, launches)
    for key, us in probe.cold_us(launches).items():
        label, kernel = f"Matmul, {TILINGS[key]}", product.with_pointers(TILINGS[key])
        probe.report(f"tile_{key}_tflops", label, tflops(product.flops, us))
        probe.report(f"tile_{key}_kib", f"{label}: shared memory", kernel.metadata.shared / 1024)
        probe.report(f"tile_{key}_spills_count", f"{label}: n_spills", kernel.n_spills)


def descriptors(probe: Probe) -> None:
    labels = {
        "pointers": "pointers and masks",
        "descriptors": "descriptors",
        "persistent": "descriptors, persistent",
        "library": "torch.matmul",
    }
    for name, sizes in (("cube", CUBE), ("shallow", SHALLOW)):
        product = Product(*sizes)
        tiles = product.tiles(WIDE)
        launches: dict[str, Launch] = {
            "pointers": partial(product.with_pointers, WIDE),
            "descriptors": partial(product.with_descriptors, by_descriptors, tiles),
            "persistent": partial(product.with_descriptors, persistent, min(tiles, probe.sms)),
            "library": partial(torch.matmul, product.a, product.b.T, out=product.c),
        }
        product.check(probe, launches)
        for key, us in probe.cold_us(launches).items():
            label = f"{'x'.join(map(str, sizes))}, {labels[key]}"
            probe.report(f"{name}_{key}_tflops", label, tflops(product.flops, us))
    for key, us in probe.host_us({key: launches[key] for key in list(labels)[:2]}, 50).items():
        probe.report(f"host_{key}_us", f"Host time for a launch, {labels[key]}", us)


if __name__ == "__main__":
    Probe.run(blocks, warps, tilings, descriptors)
