// How a block finds the largest of many keys. All its threads must call find_floor and gather.
// Explained in: skill-atomic-reduction, skill-ilp.
#pragma once

#include "segments.cuh"

// The chunks that a thread has in flight as it walks a row.
#ifndef TOPK_BATCH
#define TOPK_BATCH 2
#endif

namespace {

// A *source* is part of a row of n values, as `chunks` aligned chunks. `column_of` says where each
// starts, which for the first may be before the row.
struct WholeRow {
  const float* row;
  int n, lead, chunks;

  __device__ int column_of(int chunk) const { return chunk * kFloats - lead; }
};

struct ListedSegments {
  const float* row;
  int n, lead, chunks;
  const Key* list;
  int length_log2;

  __device__ int column_of(int chunk) const {
    const int place = chunk * kFloats, within = place & ((1 << length_log2) - 1);
    return (position_of(list[place >> length_log2]) << length_log2) + within - lead;
  }
};

// Calls visit(key) for each element whose value is not below that of `floor`. So most elements
// cost one comparison. Walks after the first find them in L1.
template <typename Source, typename Visit>
__device__ void walk(const Source& source, Key floor, Visit visit) {
  const float bound = value_at(floor >> 32);
#pragma unroll 1
  for (int first = threadIdx.x; first < source.chunks; first += TOPK_BATCH * blockDim.x) {
    int columns[TOPK_BATCH];
    Chunk chunks[TOPK_BATCH];
#pragma unroll
    for (int i = 0; i < TOPK_BATCH; ++i) {
      if (first + i * blockDim.x >= source.chunks) break;
      columns[i] = source.column_of(first + i * blockDim.x);
      chunks[i] = load_chunk(source.row, columns[i], source.n);
    }
#pragma unroll
    for (int i = 0; i < TOPK_BATCH; ++i) {
      if (first + i * blockDim.x >= source.chunks) break;
#pragma unroll
      for (int e = 0; e < kFloats; ++e) {
        const float value = chunks[i].at[e];
        const unsigned column = columns[i] + e;
        if (!(value < bound) && column < source.n) visit(key_of(value, column));
      }
    }
  }
}

// One warp can search this many counts in a step, eight to a lane.
constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// A digit, how many keys have a larger one, and how many have that one.
struct Bucket {
  int digit, above, within;
};

// The first warp finds the bucket of the `wanted`-th largest key, and clears the counts.
__device__ inline void find_bucket(int* counts, int wanted, Bucket& bucket) {
  constexpr int kLaneDigits = kDigits / kWarpSize;
  const int lowest = kDigits - (threadIdx.x + 1) * kLaneDigits;
  auto& shared = *reinterpret_cast<Vector<int, kLaneDigits>*>(counts + lowest);
  const auto mine = shared;
  shared = {};
  int total = 0;
#pragma unroll
  for (int count : mine.at) total += count;
  int above = sum_through_lane(total) - total;
#pragma unroll
  for (int i = kLaneDigits - 1; i >= 0; above += mine.at[i--]) {
    if (above < wanted && wanted <= above + mine.at[i]) bucket = {lowest + i, above, mine.at[i]};
  }
}

// Returns a floor that at least k keys reach, and at most `limit`. This is radix selection: each
// pass counts one digit of the keys that still match, and fixes that digit of the floor. Stopping
// as soon as few enough are left usually makes it two passes. Only ties reach a position's digits.
template <typename Source>
__device__ Key find_floor(const Source& source, int k, int limit) {
  __shared__ alignas(2 * kChunkBytes) int counts[kDigits];
  __shared__ Bucket bucket;
  for (int digit = threadIdx.x; digit < kDigits; digit += blockDim.x) counts[digit] = 0;
  __syncthreads();
  Key floor = 0;
  for (int shift = 64 - kDigitBits, above = 0;; shift -= kDigitBits) {
    walk(source, floor, [&](Key key) {
      const Key digit = (key ^ floor) >> shift;
      if (digit < kDigits) atomicAdd(&counts[digit], 1);
    });
    __syncthreads();
    if (threadIdx.x < kWarpSize) find_bucket(counts, k - above, bucket);
    __syncthreads();
    floor |= Key(bucket.digit) << shift;
    above += bucket.above;
    if (above + bucket.within <= limit) return floor;
  }
}

// Returns how many keys reach `floor`, and lists up to `capacity` of them in no particular order.
// `count` is in shared memory, and must have been 0 at the last barrier.
template <typename Source>
__device__ int gather(const Source& source, Key floor, Key* list, int capacity, int& count) {
  walk(source, floor, [&](Key key) {
    if (key < floor) return;
    const int place = atomicAdd(&count, 1);
    if (place < capacity) list[place] = key;
  });
  __syncthreads();
  return count;
}

}  // namespace
