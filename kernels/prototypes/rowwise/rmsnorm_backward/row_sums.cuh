// The two sums that a row's gradient needs, and three ways for the threads that share the row to
// total them. Each way adds in a fixed order, and can be called for one row after another.
// Explained in: skill-warp-primitives, skill-barrier-optimization.
#pragma once

#include "../team_reduce.cuh"
#include "columns.cuh"

// The largest block. One runs on each SM, so 512 threads may have 128 registers each.
#ifndef BACKWARD_THREADS
#define BACKWARD_THREADS 512
#endif

namespace {

struct alignas(8) RowSums {
  float squares;  // of x
  float dot;      // of dy * weight and x

  __device__ void add(float dy, float x, float weight) {
    squares += x * x;
    dot += dy * weight * x;
  }

  __device__ void add(RowSums other) {
    squares += other.squares;
    dot += other.dot;
  }

  // What team_reduce.cuh asks of an operator.
  using Summary = RowSums;
  __device__ static RowSums empty() { return {}; }
  __device__ static RowSums across_lanes(RowSums sums, int lanes) {
    return {sum_lanes(sums.squares, lanes), sum_lanes(sums.dot, lanes)};
  }
};

// A team is part of a warp, or whole warps of one block. Each has a barrier of its own, so that one
// team computes while another waits.
struct WithinBlock {
  // The lanes that add the warps' sums: one for each warp of the largest team.
  static constexpr int kLanes = BACKWARD_THREADS <= 16 * kWarpSize ? 16 : kWarpSize;

  __device__ void start() const {}

  __device__ RowSums total(RowSums mine, int team_threads, int64_t /*row*/, int step) const {
    if (team_threads <= kWarpSize) return RowSums::across_lanes(mine, team_threads);
    // With two sets in turn, one barrier a row suffices: a warp cannot get two rows ahead.
    __shared__ RowSums of_warps[2][kMaxThreads / kWarpSize];
    RowSums* sums = of_warps[step % 2];
    mine = RowSums::across_lanes(mine, kWarpSize);
    if (threadIdx.x % kWarpSize == 0) sums[threadIdx.x / kWarpSize] = mine;
    const int team = threadIdx.x / team_threads, warps = team_threads / kWarpSize;
    // Barrier 0 is that of __syncthreads, which a team that has finished may be waiting at.
    asm volatile("bar.sync %0, %1;" ::"r"(team + 1), "r"(team_threads) : "memory");
    return reduce_shared<RowSums>(sums + team * warps, warps, kLanes);
  }
};

// The team is a cluster. Each warp sends its sums to every block, and an mbarrier there counts
// them in, so no other barrier is needed. Launched only from a build for sm_90 or later.
struct WithinCluster {
  struct Inbox {
    uint64_t barrier;
    RowSums sums[kMaxClusterBlocks * kMaxThreads / kWarpSize];
  };

  // Two in turn, as above.
  __device__ static Inbox& inbox_for(int step) {
    __shared__ Inbox inboxes[2];
    return inboxes[step % 2];
  }

  __device__ void start() const {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) {
      const unsigned bytes = __clusterSizeInBlocks() * blockDim.x / kWarpSize * sizeof(RowSums);
      open_barrier(&inbox_for(0).barrier, bytes);
      open_barrier(&inbox_for(1).barrier, bytes);
    }
    __syncthreads();
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
#endif
  }

  __device__ RowSums total(RowSums mine, int team_threads, int64_t /*row*/, int step) const {
    RowSums total = {};
#if __CUDA_ARCH__ >= 900
    Inbox& inbox = inbox_for(step);
    const int lane = threadIdx.x % kWarpSize, blocks = __clusterSizeInBlocks();
    const int warps = blocks * team_threads / kWarpSize;
    mine = RowSums::across_lanes(mine, kWarpSize);
    if (lane < blocks) {
      const int warp = (__clusterRelativeBlockRank() * team_threads + threadIdx.x) / kWarpSize;
      send_word(&inbox.sums[warp].squares, __float_as_uint(mine.squares), &inbox.barrier, lane);
      send_word(&inbox.sums[warp].dot, __float_as_uint(mine.dot), &inbox.barrier, lane);
    }
    while (!bytes_arrived(&inbox.barrier, step / 2 % 2)) continue;
    if (threadIdx.x == 0) reuse_barrier(&inbox.barrier, warps * sizeof(RowSums));
    for (int warp = lane; warp < warps; warp += kWarpSize) total.add(inbox.sums[warp]);
#endif
    return RowSums::across_lanes(total, kWarpSize);
  }
};

// The row is too long for either, so sum_rows has read it once already.
struct FromEarlierPass {
  const RowSums* of_rows;
  int64_t rows;

  __device__ void start() const {}

  __device__ RowSums total(RowSums /*mine*/, int /*team_threads*/, int64_t row,
                           int /*step*/) const {
    return row < rows ? of_rows[row] : RowSums{};
  }
};

__global__ void __launch_bounds__(kMaxThreads) sum_rows(Tensors tensors, RowSums* of_rows) {
  const int64_t start = int64_t{blockIdx.x} * tensors.n;
  RowSums sums = {};
#pragma unroll 8
  for (int column = threadIdx.x; column < tensors.n; column += kMaxThreads) {
    sums.add(float(tensors.dy[start + column]), float(tensors.x[start + column]),
             float(tensors.weight[column]));
  }
  sums = reduce_block<RowSums>(sums);
  if (threadIdx.x == 0) of_rows[blockIdx.x] = sums;
}

}  // namespace
