// The two ways from a thread's totals to C: through TMA, or through a sum over the cluster.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>

#include "../wgmma/element.cuh"
#include "config.cuh"
#include "ring.cuh"

namespace hopper_fp8_block {

__device__ __forceinline__ uint32_t round_pair(float left, float right) {
  return hopper_wgmma::ElementTraits<__nv_bfloat16>::pack(left, right);
}

// Waits until TMA has read this warp's boxes.
__device__ __forceinline__ void wait_for_staging() {
  if (ptx::elect_one()) ptx::tma_store_wait<0>();
  __syncwarp();
}

// Sends one warp's rows of one part, which begin at c[row, col], and clears the totals. Each warp
// has its own staging and issues its own stores, so none waits for another.
template <typename Cfg>
__device__ __forceinline__ void store_part(float (&totals)[Cfg::kSums], const CUtensorMap& c,
                                           int row, int col, uint32_t staging, int lane) {
  // Where the part is no whole number of boxes, the last box overlaps the one before it.
  const auto box_col = [](int box) { return min(box * kBoxCols, Cfg::kPartCols - kBoxCols); };
  wait_for_staging();
#pragma unroll
  for (int box = 0; box < Cfg::kPartBoxes; ++box) {
    // Eight totals are a thread's share of a 16 x 16 square. Lanes 0-15 address its left 16-byte
    // chunks and lanes 16-31 its right ones, swizzled as TMA expects.
#pragma unroll
    for (int square = 0; square < kBoxCols / 16; ++square) {
      const float* t = totals + box_col(box) / 2 + 8 * square;
      const int chunk = (2 * square + lane / 16) ^ (lane % 8);
      ptx::store_matrices(staging + box * kBoxBytes + lane % 16 * kRowBytes + chunk * 16,
                          round_pair(t[0], t[1]), round_pair(t[2], t[3]), round_pair(t[4], t[5]),
                          round_pair(t[6], t[7]));
    }
  }
  ptx::fence_for_tma();
  __syncwarp();
  if (ptx::elect_one()) {
#pragma unroll
    for (int box = 0; box < Cfg::kPartBoxes; ++box) {
      ptx::tma_store(c, row, col + box_col(box), staging + box * kBoxBytes);
    }
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < Cfg::kSums; ++i) totals[i] = 0;
}

// Every thread of a cluster that divides K passes these two barriers: the first says that all the
// blocks have started, and the second that their partial tiles have been delivered.
__device__ __forceinline__ void attend_cluster_sum() {
  ptx::cluster_wait();
  ptx::cluster_sync();
}

// Each block owns some of the tile's groups of 8 columns. The others write their totals for those
// into its staging area, and it adds them in the order of their ranks, so every run gives the same
// bits. Pushing takes one trip between SMs, where pulling would take two and another barrier.
template <typename Cfg>
__device__ __forceinline__ void sum_over_cluster(const float (&totals)[Cfg::kSums], const Params& p,
                                                 Tile tile, int rank, uint32_t staging) {
  constexpr int kGroups = Cfg::kTileN / 8;
  const int shift = __ffs(p.splits) - 1;
  const auto slot = [&](int index) {
    return staging + (index * kWarpgroupThreads + threadIdx.x) * uint32_t{sizeof(float4)};
  };
  const int row = tile.row + threadIdx.x / 32 * kWarpRows + threadIdx.x % 32 / 4;

  ptx::cluster_wait();
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    const float* t = totals + 4 * group;
    const int owner = group & (p.splits - 1);
    if (row < p.m) {
      ptx::store_in_block(slot(group - owner + rank), {t[0], t[1], t[2], t[3]}, owner);
    }
  }
  ptx::cluster_sync();

  if (row >= p.m) return;
  for (int owned = 0; owned < kGroups >> shift; ++owned) {
    float4 sum = {};
#pragma unroll 2
    for (int from = 0; from < p.splits; ++from) {
      const float4 part = ptx::load_shared<float4>(slot((owned << shift) + from));
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    // C suits TMA, so a pair is aligned, and one that crosses the edge ends in the row's padding.
    const int col = tile.col + 8 * ((owned << shift) + rank) + 2 * (threadIdx.x % 4);
    if (col >= p.n) break;
    __nv_bfloat16* upper = p.c_data + row * p.c_pitch + col;
    *reinterpret_cast<uint32_t*>(upper) = round_pair(sum.x, sum.y);
    if (row + 8 < p.m)
      *reinterpret_cast<uint32_t*>(upper + 8 * p.c_pitch) = round_pair(sum.z, sum.w);
  }
}

}  // namespace hopper_fp8_block
