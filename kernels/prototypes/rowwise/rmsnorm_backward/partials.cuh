// How the weight's gradient gets from the threads' registers to the output: each walker writes one
// partial row, and a second kernel adds those in a fixed order.
// Explained in: skill-atomic-reduction, skill-dependent-launch.
#pragma once

#include "../hopper_launch.cuh"
#include "columns.cuh"

namespace {

constexpr int kFloats = kChunkElements<float>;

// Adds the weight gradients of a block's teams, and writes them to `partial` in the places of the
// first team. They meet in the ring's memory, of which they fill one stage.
template <int Chunks, bool Ragged>
__device__ void write_partial(const float (&dweight)[Chunks][kWidth], const Layout& layout,
                              int64_t block_row, int n, float* shared, float* partial) {
  const int team_places = layout.team_threads * Chunks * kWidth;
  const int my_team = threadIdx.x / layout.team_threads, member = threadIdx.x % layout.team_threads;
  wait_for_copies<0>();
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Chunks; ++i) {
    const float* sums = dweight[i];
    const int place = (i * layout.team_threads + member) * kWidth;
    auto* target = reinterpret_cast<float4*>(shared + my_team * team_places + place);
    target[0] = {sums[0], sums[1], sums[2], sums[3]};
    target[1] = {sums[4], sums[5], sums[6], sums[7]};
  }
  __syncthreads();
  for (int place = threadIdx.x * kFloats; place < team_places; place += blockDim.x * kFloats) {
    float sums[kFloats] = {};
#pragma unroll 2
    for (int team = 0; team < layout.teams; ++team) {
      const float* of_team = shared + team * team_places;
      Vector<float, kFloats> terms;
      if constexpr (Ragged) {
        const int there = place - layout.shift(block_row, n) + layout.shift(block_row + team, n);
#pragma unroll
        for (int e = 0; e < kFloats; ++e) {
          terms.at[e] = unsigned(there + e) < team_places ? of_team[there + e] : 0.0f;
        }
      } else {
        terms = *reinterpret_cast<const Vector<float, kFloats>*>(of_team + place);
      }
#pragma unroll
      for (int e = 0; e < kFloats; ++e) sums[e] += terms.at[e];
    }
    __stwb(reinterpret_cast<float4*>(partial + place), {sums[0], sums[1], sums[2], sums[3]});
  }
}

// Enough warps that each has only one batch of loads, with a partial row from every SM.
constexpr int kAddWarps = 16;
constexpr int kAddBatch = 9;

// A block takes 32 columns, and its warps share out the partial rows.
__global__ void __launch_bounds__(kAddWarps* kWarpSize)
    add_partials(const float* partials, Layout layout, int count, int n, Bf16* dweight) {
  __shared__ float of_warps[kAddWarps][kWarpSize];
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  const int column = blockIdx.x * kWarpSize + lane;
  wait_for_previous_kernel();
  float sum = 0;
  for (int first = warp; first < count && column < n; first += kAddWarps * kAddBatch) {
    float terms[kAddBatch];
#pragma unroll
    for (int i = 0; i < kAddBatch; ++i) {
      const int64_t walker = first + i * kAddWarps;
      const int place = column + layout.shift(walker * layout.teams, n);
      terms[i] = walker < count ? __ldcg(partials + walker * layout.places + place) : 0.0f;
    }
#pragma unroll
    for (float term : terms) sum += term;
  }
  of_warps[warp][lane] = sum;
  __syncthreads();
  if (warp > 0 || column >= n) return;
#pragma unroll
  for (int other = 1; other < kAddWarps; ++other) sum += of_warps[other][lane];
  dweight[column] = Bf16(sum);
}

}  // namespace
