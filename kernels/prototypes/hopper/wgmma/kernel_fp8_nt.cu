// FP8 (E4M3) GEMM on Hopper with TMA and wgmma: c[m,n] = a[m,k] times the transpose of b[n,k],
// row-major, unscaled, rounded to BF16. wgmma cannot transpose FP8, so both inputs lie along K.
//
// The design is that of the fixed tiles in kernel.cu beside this file, with stages 128 deep in K.
// The tensor cores sum FP8 products with fewer bits than FP32 has, so after every stage a consumer
// adds their sums to FP32 registers, while the other consumer multiplies: see sum_with_promotion in
// mainloop.cuh.
//
// Right for any shape; k a multiple of 16 and n a multiple of 8 need no padded copy.
//
// Pages: hw-foundation-tensor-core-specs (wgmma), skill-async-copy (TMA and mbarriers).
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma and setmaxnreg exist only there.

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "gemm.cuh"

extern "C" void run(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  hopper_wgmma::gemm<hopper_wgmma::Major::kK>(a, b, c, m, n, k, stream);
}
