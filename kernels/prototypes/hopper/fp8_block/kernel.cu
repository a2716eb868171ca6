// Block-scaled FP8 (E4M3) GEMM on Hopper: c[m,n] = a[m,k] times the transpose of b[n,k], in BF16.
// a has a scale for each row and 128 of k, and b one for each 128 x 128, as in DeepSeek-V3.
//
// Hopper's tensor cores know nothing of scales. So a stage of the ring is one block of K deep: its
// products are summed unscaled, then multiplied by both scales and added to FP32 totals. Of two
// consumers, one scales while the other multiplies.
//
// Many rows get persistent tiles of up to 128 x 256, paired by multicast. Few rows get small tiles,
// whose K a cluster may divide, so that every SM streams weights. Right for any shape; k a multiple
// of 16 and n a multiple of 8 need no padded copy.
//
// Read consumer.cuh first, then loaders.cuh and plan.cuh. config.cuh has the macros, and
// fit/refit.sh fits the choice of tile to another card.
//
// Pages: skill-fp8-scaling, hw-foundation-tensor-core-specs (wgmma), skill-async-copy (TMA).
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma and setmaxnreg exist only there.

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "plan.cuh"

extern "C" void run(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const float* a_scale,
                    const float* b_scale, __nv_bfloat16* c, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  using namespace hopper_fp8_block;
  if (m == 0 || n == 0) return;
  if (k == 0) {
    return hopper_wgmma::check(cudaMemsetAsync(c, 0, m * n * sizeof *c, stream), "clear c");
  }
  // TMA's coordinates have 32 bits, and must have room for a tile past the edge.
  if (std::max({m, n, k, m * (k / kBlock)}) > int64_t{1} << 30)
    hopper_wgmma::fail("a size is over 2^30");
  const Problem problem = {a, b, a_scale, b_scale, c, int(m), int(n), int(k)};
  launch(problem, choose_plan(problem), stream);
}
