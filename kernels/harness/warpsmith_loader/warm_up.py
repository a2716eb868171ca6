"""Work that Triton's first launch would do, and that needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


def build_driver_glue() -> None:
    from triton.backends.nvidia.driver import CudaUtils

    CudaUtils()


def compile_a_kernel() -> None:
    source = triton.compiler.ASTSource(triton.jit(_zero), {"target": "*fp32"})
    triton.compile(source, target=GPUTarget("cuda", 80, 32))


def _zero(target: tl.tensor) -> None:
    tl.store(target, 0.0)
