// Grouped BF16 GEMM on Hopper, as in a mixture of experts: the rows of a[m,k] that lie between
// ends[g - 1] and ends[g], times the transpose of b[g][n,k], are the same rows of c[m,n].
//
// A group has any number of rows (tokens), and a tile of fixed height would waste much of its work
// on the last few. wgmma's first operand has 64 rows, but its second has any multiple of 8. So this
// lane computes the transpose: 128 rows of weights come first, and the tokens second, from 16 to
// 320 of them. Padding is then under 16 rows a group, a group of up to 320 reads its weights once,
// and the two blocks of a cluster always want the same tokens, which they share by multicast.
//
// One persistent kernel serves everything from a token a group, where it streams the weights, to
// thousands. The host never reads `ends`, so a CUDA graph replays with any routing. Right for any
// shape; k and n that are multiples of 8 need no padded copy.
//
// Read schedule.cuh, loader.cuh and consumer.cuh, in that order. config.cuh has the macros.
//
// Pages: hw-foundation-tensor-core-specs (wgmma), skill-async-copy (TMA and mbarriers).
//
// Build with -gencode arch=compute_90a,code=sm_90a: wgmma and setmaxnreg exist only there.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "../wgmma/cluster_launch.cuh"
#include "../wgmma/padding.cuh"
#include "config.cuh"
#include "consumer.cuh"
#include "loader.cuh"
#include "maps.cuh"

namespace hopper_grouped {
namespace {

__global__ void __launch_bounds__(kThreads, 1) grouped_gemm(const __grid_constant__ Params p) {
  // The swizzle repeats every 1024 bytes of address.
  extern __shared__ __align__(1024) uint8_t shared[];
  const uint32_t shared_base = ptx::shared_address(shared);
  // The shuffle shows the compiler that all lanes agree, so descriptors stay in uniform registers.
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
  const int lane = threadIdx.x % 32;

  if (threadIdx.x == kConsumerThreads) {
    ptx::prefetch_tensor_map(p.b);
    ptx::prefetch_tensor_map(p.c);
  }
  if (warp < kStages && lane == 0) {
    Ring(shared_base, warp).init_barriers();
    ptx::publish_barriers();
  }
  __syncthreads();
  if constexpr (SHARERS > 1) ptx::cluster_meet();

  if (warp < kConsumerWarps) {
    ptx::grow_registers<kConsumerRegisters>();
    Consumer(p, shared_base, warp, lane).run();
  } else {
    ptx::shrink_registers<kLoaderRegisters>();
    if (warp == kConsumerWarps) load(p, shared_base, lane);
  }
  // A block must not exit while its peer may still release one of its stages.
  if constexpr (SHARERS > 1) ptx::cluster_meet();
}

}  // namespace
}  // namespace hopper_grouped

extern "C" void run(const __nv_bfloat16* a, const __nv_bfloat16* b, const int32_t* ends,
                    __nv_bfloat16* c, int64_t groups, int64_t m, int64_t n, int64_t k,
                    cudaStream_t stream) {
  using namespace hopper_grouped;
  using hopper_wgmma::Padded;
  if (groups == 0 || m == 0 || n == 0) return;
  if (k == 0) {
    return hopper_wgmma::check(cudaMemsetAsync(c, 0, m * n * sizeof *c, stream), "clear c");
  }
  // TMA's coordinates have 32 bits, and must have room for a tile past the edge.
  if (std::max({groups, m, n, k}) > int64_t{1} << 30) hopper_wgmma::fail("a size is over 2^30");

  const Padded<const __nv_bfloat16> padded_a({a, m, k, k}, stream);
  const Padded<const __nv_bfloat16> padded_b({b, groups * n, k, k}, stream);
  const Padded<__nv_bfloat16> padded_c({c, m, n, n}, stream);

  Params p;
  p.b = map_of_weights(padded_b.matrix(), groups);
  p.c = map_of_output(padded_c.matrix());
  for (int i = 0; i < kWidths; ++i) {
    const int box_rows = (i + 1) * kWidthUnit / SHARERS;
    p.a[i] = hopper_wgmma::make_tensor_map(padded_a.matrix(), box_rows, kSliceK);
  }
  p.ends = ends;
  p.groups = groups;
  p.m = m;
  p.k = k;
  p.job_cols = ceil_div<int>(n, SHARERS * kTileCols);

  padded_a.copy_in();
  padded_b.copy_in();
  const int clusters =
      hopper_wgmma::resident_clusters<grouped_gemm, kThreads, kSharedBytes>(SHARERS);
  hopper_wgmma::launch_clusters(
      grouped_gemm, {dim3(clusters * SHARERS), dim3(SHARERS), kThreads, kSharedBytes}, p, stream);
  padded_c.copy_out();
}
