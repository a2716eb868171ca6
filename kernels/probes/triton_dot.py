"""The error and the speed of tl.dot in each of its precisions.

An error is against the FP64 product of the very inputs that the kernel read, so it leaves out what
storing them in a narrow type has cost. The tiles are not tuned for each precision.

Page: skill-triton-dot-precision.
"""

from functools import partial
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from common.probe import Launch, Probe, tflops

SIZE = 4096
TILE = 128
# A step along k takes this many bytes of each row.
STEP_BYTES = 128


class Variant(NamedTuple):
    label: str
    # Several times the error that its arithmetic should make, and below that of a lost step.
    bound: float
    dtype: torch.dtype = torch.float32
    precision: str | None = None
    rounds: bool = False
    half_sums: bool = False
    promote_every: int | None = None


FP8 = torch.float8_e4m3fn
VARIANTS = {
    "tf32": Variant("FP32, the default (tf32)", 5e-3),
    "rounded": Variant("FP32, tf32 with the inputs rounded first", 5e-3, rounds=True),
    "bf16x3": Variant("FP32, bf16x3", 5e-4, precision="bf16x3"),
    "tf32x3": Variant("FP32, tf32x3", 5e-4, precision="tf32x3"),
    "ieee": Variant("FP32, ieee", 5e-5, precision="ieee"),
    "f16": Variant("FP16, summed in FP32", 5e-4, torch.float16),
    "f16_sums": Variant("FP16, summed in FP16", 0.1, torch.float16, half_sums=True),
    "fp8": Variant("FP8, the default", 5e-2, FP8),
    "fp8_promoted": Variant("FP8, max_num_imprecise_acc=128", 1e-2, FP8, promote_every=128),
}


@triton.jit  # type: ignore[untyped-decorator]
def nearest_tf32(x: tl.tensor) -> tl.tensor:
    """Adds half of the last place that TF32 keeps, and clears the 13 bits below that place."""
    return ((x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)


@triton.jit  # type: ignore[untyped-decorator]
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    size: tl.tensor,
    tile: tl.constexpr,
    step: tl.constexpr,
    precision: tl.constexpr,
    rounds: tl.constexpr,
    sum_type: tl.constexpr,
    promote_every: tl.constexpr,
) -> None:
    """c = a times the transpose of b. All are square, and hold whole tiles and steps."""
    i = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    j = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    lefts = a + i * size + tl.arange(0, step)[None, :]
    rights = b + j * size + tl.arange(0, step)[:, None]
    sums = tl.zeros([tile, tile], sum_type)
    for first in range(0, size, step):
        left, right = tl.load(lefts + first), tl.load(rights + first)
        if rounds:
            left, right = nearest_tf32(left), nearest_tf32(right)
        sums = tl.dot(
            left,
            right,
            sums,
            input_precision=precision,
            max_num_imprecise_acc=promote_every,
            out_dtype=sum_type,
        )
    tl.store(c + i * size + j, sums)


def multiply(variant: Variant, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    sum_type = tl.float16 if variant.half_sums else tl.float32
    options = (variant.precision, variant.rounds, sum_type, variant.promote_every)
    launch = product[(SIZE // TILE, SIZE // TILE)]
    launch(a, b, c, SIZE, TILE, STEP_BYTES // a.element_size(), *options, num_warps=8)


def errors(variant: Variant, a: torch.Tensor, b: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The kernel's product less the exact one, and the exact one."""
    c = torch.full((SIZE, SIZE), torch.nan, device="cuda")
    multiply(variant, a, b, c)
    exact = a.float().double() @ b.float().double().T
    return c - exact, exact


def precisions(probe: Probe) -> None:
    signed = [torch.randn(SIZE, SIZE, device="cuda") for _ in range(2)]
    positive = [torch.rand(SIZE, SIZE, device="cuda") for _ in range(2)]
    c = torch.empty(SIZE, SIZE, device="cuda")
    launches: dict[str, Launch] = {}
    for key, variant in VARIANTS.items():
        a, b = (own.to(variant.dtype) for own in signed)
        launches[key] = partial(multiply, variant, a, b, c)
        off, exact = errors(variant, a, b)
        probe.expect_close(variant.label, exact + off, exact, variant.bound)
        error = float(off.norm() / exact.norm())
        probe.report(f"{key}_error", f"{variant.label}: relative error", error)
        off, exact = errors(variant, *(own.to(variant.dtype) for own in positive))
        label = f"{variant.label}: mean shortfall with positive inputs"
        probe.report(f"{key}_bias", label, -float((off / exact).mean()))

    launches["library"] = partial(torch.matmul, signed[0], signed[1].T, out=c)
    launches["library"]()
    library, exact = "FP32, torch.matmul", signed[0].double() @ signed[1].double().T
    probe.expect_close(library, c, exact, VARIANTS["ieee"].bound)
    error = float((c - exact).norm() / exact.norm())
    probe.report("library_error", f"{library}: relative error", error)
    for key, us in probe.cold_us(launches).items():
        label = VARIANTS[key].label if key in VARIANTS else library
        probe.report(f"{key}_tflops", f"{label}: speed", tflops(2 * SIZE**3, us))


if __name__ == "__main__":
    Probe.run(precisions)
