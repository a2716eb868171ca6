// BF16 GEMM on Hopper with TMA and wgmma: c[m,n] = a[m,k] * b[k,n], row-major, FP32 accumulation.
//
// Each block stays on its SM and works through tiles of C, with its warps in two roles:
//   - One producer thread asks TMA for slices of A and B, 64 deep in K, into a ring of stages.
//     Blocks that need the same A or B can form a cluster: each fetches a part and multicasts it.
//   - One or two consumer warpgroups, 64 rows each, multiply straight from shared memory with
//     wgmma, and send the previous tile out through TMA while the tensor cores are busy.
//
// Shapes: right for any. A cost model chooses among three kernels and their plans:
//   - Fixed tiles, up to 128x256, for the largest products. Where SMs would be idle it divides K.
//   - An elastic tile, cut at run time so that the tiles fill the SMs, for most others.
//   - Plain loads and mma.sync for up to 8 rows, if b is stored as [n,k].
// Parts of K are summed in a fixed order, so every run gives the same bits. A matrix whose width is
// not a multiple of 8, or whose address is not a multiple of 16, costs a pass through a padded
// copy.
//
// Read ../wgmma_minimal/kernel.cu first: it is this design with one tile, in one file. Then:
//   - gemm.cuh, plan.cuh, cost_model.cuh and correction.cuh for the choice, which fit/ refits;
//   - config.cuh, roles.cuh, ring.cuh, producer.cuh, mainloop.cuh, epilogue.cuh, schedule.cuh, the
//     three sums that plan.cuh names, and fixed.cuh for the first kernel;
//   - elastic/kernel.cuh and few_rows.cuh for the other two;
//   - options.cuh and plan_options.cuh for the macros. KERNEL and TILING also shorten the compile.
//
// Pages: walkthrough-gemm-lanes, skill-wgmma-ptx, skill-tma-ptx, skill-split-k-stream-k.
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma and setmaxnreg exist only there.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "gemm.cuh"

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, int64_t m,
                    int64_t n, int64_t k, cudaStream_t stream) {
  hopper_wgmma::gemm<hopper_wgmma::Major::kMN>(a, b, c, m, n, k, stream);
}

#ifndef WARPSMITH_NO_MAIN
#include "../../../harness/gemm_main.cuh"
int main(int argc, char** argv) {
  return warpsmith::gemm_main(argc, argv, run,
                              {"hopper_wgmma", /*size=*/4096, /*warmup=*/3, /*iters=*/30});
}
#endif
