// A block's merge sort of a list of distinct keys, largest first.
// Explained in: skill-shared-memory-cache.
#pragma once

#include "keys.cuh"

namespace {

// Ranking by counting is quadratic. It orders a list this short,
constexpr int kMostCounted = 64;
// and runs of this length in a longer one.
constexpr int kFirstRun = 16;
// The keys that a thread merges for each search. More would leave a short list too few threads.
constexpr int kMergedKeys = 4;

// A sorted run, which reads as 0 past its end: below every key.
struct Run {
  const Key* keys;
  int length;

  __device__ Key operator[](int i) const { return i < length ? keys[i] : 0; }
};

// How many of the `taken` largest keys of both runs come from `a`.
__device__ inline int share_of_first(Run a, Run b, int taken) {
  int low = max(taken - b.length, 0), high = min(taken, a.length);
  while (low < high) {
    const int middle = (low + high) >> 1;
    if (a.keys[middle] > b.keys[taken - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

__device__ inline void merge_runs(const Key* from, Key* to, int count, int length) {
  for (int first = threadIdx.x * kMergedKeys; first < count; first += blockDim.x * kMergedKeys) {
    const int start = first & -(2 * length);
    const Run a = {from + start, min(count - start, length)};
    const Run b = {a.keys + a.length, min(count - start - a.length, length)};
    int i = share_of_first(a, b, first - start), j = first - start - i;
#pragma unroll
    for (int step = 0; step < kMergedKeys; ++step) {
      const Key of_a = a[i], of_b = b[j];
      if (first + step < count) to[first + step] = max(of_a, of_b);
      i += of_a > of_b;
      j += of_a <= of_b;
    }
  }
}

// All threads must call it. Returns whichever of the two lists holds the result.
__device__ inline const Key* sort_keys(Key* list, Key* spare, int count) {
  int length = count <= kMostCounted ? kMostCounted : kFirstRun;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const int start = i & -length;
    spare[start + rank_of(list[i], list + start, min(count - start, length))] = list[i];
  }
  __syncthreads();
  for (; length < count; length *= 2) {
    merge_runs(spare, list, count, length);
    __syncthreads();
    Key* const merged = list;
    list = spare;
    spare = merged;
  }
  return spare;
}

}  // namespace
