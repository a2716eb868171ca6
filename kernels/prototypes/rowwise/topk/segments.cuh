// Cuts rows into segments, and finds each segment's maximum. This is the only pass over all of a
// long row, and it does so little that it runs at the speed of a read.
// Explained in: skill-vectorized-access, skill-ilp.
#pragma once

#include "../hopper_launch.cuh"
#include "keys.cuh"

// The block size of that pass, and the chunks that each thread has in flight.
#ifndef TOPK_SCAN_THREADS
#define TOPK_SCAN_THREADS 256
#endif
#ifndef TOPK_SCAN_CHUNKS
#define TOPK_SCAN_CHUNKS 2
#endif

namespace {

constexpr int kFloats = kChunkElements<float>;
constexpr int kScanLength = TOPK_SCAN_THREADS * TOPK_SCAN_CHUNKS * kFloats;

// From a 32-byte sector, the least that memory delivers, to what a warp loads at once.
constexpr int kShortestSegmentLog2 = 3;
constexpr int kLongestSegmentLog2 = 7;

struct Segments {
  int length_log2;
  int in_row;     // rounded up to whole chunks, with segments that are empty
  float* maxima;  // [rows, in_row]
};

// Segments start on chunk boundaries, so a row's first begins this many columns before the row.
__device__ inline int lead_of(const Selection& task, int64_t row) {
  return int(row * task.n & (kFloats - 1));
}

using Chunk = Vector<float, kFloats>;

// Columns outside the row read as minus infinity.
__device__ inline Chunk load_chunk(const float* row, int column, int n) {
  if (column >= 0 && column <= n - kFloats) {
    const float4 whole = __ldca(reinterpret_cast<const float4*>(row + column));
    return {whole.x, whole.y, whole.z, whole.w};
  }
  const auto at = [&](int i) { return unsigned(column + i) < n ? row[column + i] : -INFINITY; };
  return {at(0), at(1), at(2), at(3)};
}

__global__ void __launch_bounds__(TOPK_SCAN_THREADS)
    find_maxima(Selection task, Segments segments, unsigned row_blocks) {
  const int64_t row = blockIdx.x / row_blocks;
  const int first = blockIdx.x % row_blocks * kScanLength + threadIdx.x * kFloats;
  const auto place_of = [&](int chunk) { return first + chunk * TOPK_SCAN_THREADS * kFloats; };
  Chunk chunks[TOPK_SCAN_CHUNKS];
#pragma unroll
  for (int i = 0; i < TOPK_SCAN_CHUNKS; ++i) {
    chunks[i] = load_chunk(task.x + row * task.n, place_of(i) - lead_of(task, row), task.n);
  }
  let_next_kernel_start();

  const int lanes = (1 << segments.length_log2) / kFloats;
#pragma unroll
  for (int i = 0; i < TOPK_SCAN_CHUNKS; ++i) {
    const float* x = chunks[i].at;
    float maximum = larger(larger(x[0], x[1]), larger(x[2], x[3]));
#pragma unroll
    for (int step = 1; step < kWarpSize; step *= 2) {
      if (step < lanes) maximum = larger(maximum, __shfl_xor_sync(kAllLanes, maximum, step));
    }
    const int segment = place_of(i) >> segments.length_log2;
    if ((threadIdx.x & (lanes - 1)) == 0 && segment < segments.in_row) {
      segments.maxima[row * segments.in_row + segment] = maximum;
    }
  }
}

}  // namespace
