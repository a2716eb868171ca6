// The kernel that walks the rows. It writes dx, and gathers the weight's gradient in registers.
// Explained in: topic-norm-backward, skill-async-copy.
#pragma once

#include "../hopper_launch.cuh"
#include "columns.cuh"
#include "partials.cuh"
#include "row_sums.cuh"

namespace {

static_assert(BACKWARD_THREADS % kWarpSize == 0 && BACKWARD_THREADS <= kMaxThreads,
              "BACKWARD_THREADS must be from 1 to 32 whole warps");

constexpr float kEpsilon = 1e-6f;  // as the problem defines it

// A cluster's blocks wait for each other at every row, and request nothing meanwhile. So each asks
// L2 for its part of the row after those in the ring. Without a cluster, that only slows the walk.
__device__ inline void prefetch_piece(const Tensors& tensors, int row, int pieces) {
  if (row >= tensors.rows) return;
  const int share = tensors.n / pieces;
  const int64_t start = int64_t{row} * tensors.n + blockIdx.x % pieces * share;
  prefetch_to_l2(tensors.dy, start, share);
  prefetch_to_l2(tensors.x, start, share);
}

// With r = 1 / sqrt(mean(x^2) + epsilon):
//   dx = r * dy * weight - r^3 * mean(dy * weight * x) * x,  and dweight = the sum of r * dy * x.
// If Ragged, all of a team's rows must start equally far past a multiple of the alignment.
template <int Chunks, int Stages, bool Ragged, typename Meeting>
__global__ void __launch_bounds__(BACKWARD_THREADS, 1)
    walk_rows(Tensors tensors, Layout layout, Meeting meeting, float* partials) {
  extern __shared__ Pairs shared[];
  const int team_threads = layout.team_threads, teams = layout.teams;
  const int walker = blockIdx.x / layout.pieces;
  const int block_slot = blockIdx.x % layout.pieces * team_threads * Chunks;
  const int block_row = walker * teams, row_step = gridDim.x / layout.pieces * teams;
  int row = block_row + threadIdx.x / team_threads;
  const int shift = Ragged ? layout.shift(row, tensors.n) : 0;
  const Columns<Chunks, Ragged> columns = {
      (block_slot + int(threadIdx.x) % team_threads) * kWidth - shift, team_threads * kWidth,
      tensors.n};

  // The weights come first, or they would queue behind all that the ring asks for.
  Pairs weight[Chunks];
#pragma unroll
  for (int i = 0; i < Chunks; ++i) weight[i] = columns.gather(tensors.weight, i);
  const Ring<Chunks, Stages, Ragged> ring(shared, columns);
#pragma unroll 1
  for (int stage = 0; stage < Stages; ++stage) ring.request(tensors, row + stage * row_step, stage);
  meeting.start();
  let_next_kernel_start();

  float dweight[Chunks][kWidth] = {};
  const float inverse_n = 1.0f / tensors.n;
  // The whole block takes as many steps as its first team, since teams may share a warp.
  for (int step = 0; block_row + step * row_step < tensors.rows; ++step, row += row_step) {
    const RowPart<Chunks> part = ring.take(step % Stages);
    RowSums low = {}, high = {};  // two chains of additions, for each pair's two halves
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
#pragma unroll
      for (int p = 0; p < kWidth / 2; ++p) {
        const float2 dy = widen(part.dy[i].at[p]), x = widen(part.x[i].at[p]);
        const float2 w = widen(weight[i].at[p], Chunks > 3 ? tensors.opaque_zero * step : 0);
        low.add(dy.x, x.x, w.x);
        high.add(dy.y, x.y, w.y);
      }
    }
    low.add(high);
    ring.request(tensors, row + Stages * row_step, step % Stages);
    if (std::is_same_v<Meeting, WithinCluster> && threadIdx.x == 0) {
      prefetch_piece(tensors, row + (Stages + 1) * row_step, layout.pieces);
    }
    const RowSums sums = meeting.total(low, team_threads, row, step);

    const float r = rsqrtf(sums.squares * inverse_n + kEpsilon);
    const float slope = r * r * (r * sums.dot * inverse_n);
    // Multiplied by the step, the zero also keeps the weights from being widened before the loop.
    const unsigned zero = Chunks > 2 ? tensors.opaque_zero : 0;
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
      Pairs dx;
#pragma unroll
      for (int p = 0; p < kWidth / 2; ++p) {
        const float2 dy = widen(part.dy[i].at[p], zero), x = widen(part.x[i].at[p], zero);
        const float2 w = widen(weight[i].at[p], Chunks > 3 ? zero * (step + 1) : 0);
        const float2 scaled = {r * dy.x, r * dy.y};
        dweight[i][2 * p] += scaled.x * x.x;
        dweight[i][2 * p + 1] += scaled.y * x.y;
        dx.at[p] = narrow(scaled.x * w.x - slope * x.x, scaled.y * w.y - slope * x.y);
      }
      if (row < tensors.rows) columns.store(tensors.dx + int64_t{row} * tensors.n, i, dx);
    }
  }
  write_partial<Chunks, Ragged>(dweight, layout, block_row, tensors.n,
                                reinterpret_cast<float*>(shared),
                                partials + int64_t{walker} * layout.places + block_slot * kWidth);
}

}  // namespace
