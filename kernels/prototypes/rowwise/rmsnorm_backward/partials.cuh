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

// A block adds one cache line of the partial rows. Eight lanes read a line, so a warp reads four.
constexpr int kLineColumns = 32;
constexpr int kLineLanes = kLineColumns / kFloats;
// So small a block finds room beside a walker, and is already waiting when the walk ends.
constexpr int kAddThreads = 128;
constexpr int kAddRows = kAddThreads / kLineLanes;
// With a partial row from each of 144 SMs, a thread still has only one batch of loads.
constexpr int kAddBatch = 9;

// Where in the line a thread has its four columns. A ragged row's shift rules out a vector load, so
// its threads take neighbouring columns in each of four loads.
template <bool Ragged>
__device__ int place_in_line(int e) {
  const int member = threadIdx.x % kLineLanes;
  return Ragged ? e * kLineLanes + member : member * kFloats + e;
}

template <bool Ragged>
__device__ Vector<float, kFloats> load_line(const float* line, int columns_left) {
  if constexpr (Ragged) {
    const auto at = [&](int e) {
      return place_in_line<true>(e) < columns_left ? __ldcg(line + place_in_line<true>(e)) : 0.0f;
    };
    return {at(0), at(1), at(2), at(3)};
  } else {
    const float4 terms = __ldcg(reinterpret_cast<const float4*>(line + place_in_line<false>(0)));
    return {terms.x, terms.y, terms.z, terms.w};
  }
}

// Eight blocks to an SM means 64 registers a thread, which is what a walker of short rows leaves.
template <bool Ragged>
__global__ void __launch_bounds__(kAddThreads, 8)
    add_partials(const float* partials, Layout layout, int count, int n, Bf16* dweight) {
  __shared__ alignas(kChunkBytes) float lines[kAddRows][kLineColumns];
  const int start = blockIdx.x * kLineColumns, my_row = threadIdx.x / kLineLanes;
  if (start + place_in_line<Ragged>(0) >= n) count = 0;
  wait_for_previous_kernel();
  float sums[kFloats] = {};
#pragma unroll 1
  for (int first = my_row; first < count; first += kAddRows * kAddBatch) {
    Vector<float, kFloats> terms[kAddBatch] = {};
#pragma unroll
    for (int i = 0; i < kAddBatch; ++i) {
      const int64_t walker = first + i * kAddRows;
      const int place = start + (Ragged ? layout.shift(walker * layout.teams, n) : 0);
      if (walker < count)
        terms[i] = load_line<Ragged>(partials + walker * layout.places + place, n - start);
    }
#pragma unroll
    for (const auto& term : terms) {
#pragma unroll
      for (int e = 0; e < kFloats; ++e) sums[e] += term.at[e];
    }
  }
#pragma unroll
  for (int e = 0; e < kFloats; ++e) lines[my_row][place_in_line<Ragged>(e)] = sums[e];
  __syncthreads();
  if (threadIdx.x >= kLineColumns || start + threadIdx.x >= n) return;
  float total = 0;
#pragma unroll
  for (const auto& line : lines) total += line[threadIdx.x];
  dweight[start + threadIdx.x] = Bf16(total);
}

}  // namespace
