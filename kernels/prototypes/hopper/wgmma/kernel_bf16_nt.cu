// BF16 GEMM on Hopper with TMA and wgmma, for b stored transposed, as a linear layer's weights are:
// c[m,n] = a[m,k] times the transpose of b[n,k], row-major, FP32 accumulation.
//
// The design is that of kernel.cu beside this file, but B lies along K as A does, so a block's
// share of it is a single box. Right for any shape; n and k that are multiples of 8 need no copy.
// It is tuned for a language model's layers at any number of tokens, m: few_rows.cuh takes up to 8,
// and elastic/kernel.cuh most of the rest.
//
// Pages: hw-foundation-tensor-core-specs (wgmma), skill-async-copy (TMA and mbarriers).
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma and setmaxnreg exist only there.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "gemm.cuh"

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  hopper_wgmma::gemm<hopper_wgmma::Major::kK>(a, b, c, m, n, k, stream);
}
