// The kernel, which gives each warp its role, and its launch for one tiling.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "../wgmma/cluster_launch.cuh"
#include "../wgmma/padding.cuh"
#include "../wgmma/tensor_map.cuh"
#include "config.cuh"
#include "consumer.cuh"
#include "loaders.cuh"

namespace hopper_fp8_block {
namespace {

template <typename Cfg>
__global__ void __launch_bounds__(Cfg::kThreads, Cfg::kBlocksPerSm)
    block_scaled_gemm(const __grid_constant__ Params p) {
  // The swizzle repeats every 1024 bytes of address.
  extern __shared__ __align__(1024) uint8_t shared[];
  // The first shuffle keeps the compiler from working the address out again in every step. The
  // second shows it that all lanes agree, so descriptors stay in uniform registers.
  const uint32_t shared_base = __shfl_sync(0xffffffff, ptx::shared_address(shared), 0);
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
  const int lane = threadIdx.x % 32;
  const bool splits_k = Cfg::kCanSplit && p.splits > 1;

  if (warp == Cfg::kConsumerWarps && lane == 0) {
    ptx::prefetch_tensor_map(p.b);
    ptx::prefetch_tensor_map(p.m < Cfg::kTileM ? p.a_last : p.a);
    ptx::prefetch_tensor_map(p.a_scale);
    ptx::prefetch_tensor_map(p.c);
  }
  // The lanes of one warp would set barriers up one after another, so the warps share the work.
  if (warp != Cfg::kConsumerWarps && lane == 0) {
    constexpr int kOthers = Cfg::kThreads / 32 - 1;
    for (int stage = warp - (warp > Cfg::kConsumerWarps); stage < Cfg::kStages; stage += kOthers) {
      Ring<Cfg>(shared_base).init_barriers(stage);
    }
    ptx::publish_barriers();
  }
  __syncthreads();
  if constexpr (Cfg::kSharers > 1) ptx::cluster_meet();
  if (splits_k) ptx::cluster_arrive();

  if (warp < Cfg::kConsumerWarps) {
    if constexpr (Cfg::kTradesRegisters) ptx::grow_registers<Cfg::kConsumerRegisters>();
    consume<Cfg>(p, shared_base, warp, lane);
  } else {
    if constexpr (Cfg::kTradesRegisters) ptx::shrink_registers<Cfg::kLoaderRegisters>();
    if (warp == Cfg::kConsumerWarps) {
      if (ptx::elect_one()) load_operands<Cfg>(p, shared_base);
    } else if (warp == Cfg::kConsumerWarps + 1) {
      load_b_scales<Cfg>(p, shared_base, lane);
    }
    __syncwarp();
    if (splits_k) attend_cluster_sum();
  }
}

template <typename Cfg>
int resident_clusters(int cluster_size) {
  return hopper_wgmma::resident_clusters<block_scaled_gemm<Cfg>, Cfg::kThreads, Cfg::kSharedBytes>(
      cluster_size);
}

struct Problem {
  const __nv_fp8_e4m3* a;
  const __nv_fp8_e4m3* b;
  const float* a_scale;
  const float* b_scale;
  __nv_bfloat16* c;
  int m;
  int n;
  int k;
};

// A miss fetches two lines, which suits operands that are read often and slows a stream by up to
// 5%.
inline CUtensorMap map_of_operand(const hopper_wgmma::Matrix<const __nv_fp8_e4m3>& matrix,
                                  int box_rows, bool streaming) {
  return hopper_wgmma::make_tensor_map(matrix, box_rows, kBlock,
                                       {/*swizzle=*/true, /*next_line=*/!streaming});
}

inline CUtensorMap map_of_scales(const float* data, int64_t count, uint32_t box) {
  return hopper_wgmma::make_tensor_map(CU_TENSOR_MAP_DATA_TYPE_FLOAT32, data, {{count, 0, box}},
                                       {/*swizzle=*/false, /*next_line=*/false});
}

// `splits` must be 1 unless the tiling can split, and no more than K has blocks.
template <typename Cfg>
void launch(const Problem& problem, int splits, cudaStream_t stream) {
  using hopper_wgmma::Padded;
  const int m = problem.m, n = problem.n, k = problem.k;
  const Padded<const __nv_fp8_e4m3> a({problem.a, m, k, k}, stream);
  const Padded<const __nv_fp8_e4m3> b({problem.b, n, k, k}, stream);
  const Padded<__nv_bfloat16> c({problem.c, m, n, n}, stream);
  const int cluster_size = Cfg::kSharers * splits;
  const int resident = resident_clusters<Cfg>(cluster_size);
  const int job_rows = ceil_div(m, Cfg::kSharers * Cfg::kTileM);
  const int job_cols = ceil_div(n, Cfg::kTileN);
  const int jobs = job_rows * job_cols;
  // A cluster that divides K ends with its sum, so it takes one job.
  const int clusters = splits > 1 ? jobs : std::min(jobs, resident);
  const bool streaming = job_rows == 1;

  Params p;
  p.a = map_of_operand(a.matrix(), Cfg::kTileM, streaming);
  p.a_last = map_of_operand(a.matrix(), (m - 1) % Cfg::kTileM + 1, streaming);
  p.b = map_of_operand(b.matrix(), Cfg::kTileN / Cfg::kSharers, streaming);
  p.c = hopper_wgmma::make_tensor_map(c.matrix(), kWarpRows, kBoxCols);
  p.k_blocks = ceil_div(k, kBlock);
  p.a_scale = map_of_scales(problem.a_scale, int64_t{m} * p.k_blocks, Cfg::kAScales);
  p.b_scale = problem.b_scale;
  p.c_data = c.matrix().data;
  p.c_pitch = c.matrix().pitch;
  p.m = m;
  p.n = n;
  p.job_rows = job_rows;
  p.job_cols = job_cols;
  p.clusters = clusters;
  p.splits = splits;

  a.copy_in();
  b.copy_in();
  hopper_wgmma::launch_clusters(
      block_scaled_gemm<Cfg>,
      {dim3(clusters * cluster_size), dim3(cluster_size), Cfg::kThreads, Cfg::kSharedBytes}, p,
      stream);
  c.copy_out();
}

}  // namespace
}  // namespace hopper_fp8_block
